/* Uses the API wrongly, again and again, and then rightly. It is both C99 and C++. */
#include <stagelog.h>
#include <stddef.h>

int main(void) {
    const stagelog_id work = stagelog_event("work"), odd = stagelog_event("\xff odd");
    for (int times = 0; times < 3; times++) {
        const stagelog_id nothing = stagelog_stage(NULL);
        stagelog_begin(nothing);
        stagelog_end(nothing);
        stagelog_value(NULL, 1.0);
        stagelog_begin(123456789);
        stagelog_end(0);
        stagelog_end(work);
        stagelog_flops((uint64_t)-5);
    }
    stagelog_begin(odd);
    stagelog_end(odd);
#ifdef __cplusplus
    try {
        const stagelog::scope guard(work);
        stagelog_flops(12);
        throw 1;
    } catch (int) {
    }
#else
    stagelog_begin(work);
    stagelog_flops(12);
    stagelog_end(work);
#endif
    stagelog_bytes(8);
    stagelog_value("residual", 0.25);
    return work != stagelog_event("work");
}
