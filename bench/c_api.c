/* A contender that begins and ends events through stagelog.h. */
#include <stagelog.h>

#include "contender.h"

static stagelog_id stage, step, event, many[MANY];

static void work(long long calls, const char *rest) {
    REPEAT("1 Plain", 1, stagelog_begin(event); stagelog_end(event))
    REPEAT("1 Flops", 1, stagelog_begin(event); stagelog_flops(call & 7); stagelog_end(event))
    REPEAT("1 Many", 1, stagelog_begin(many[call % MANY]); stagelog_end(many[call % MANY]))
    REPEAT("1 Value", 1, stagelog_value("residual", (double)call))
    REPEAT("1 Stage", 1, stagelog_begin(step); stagelog_end(step))
    exit(EXIT_FAILURE);
}

int main(void) {
    stage = stagelog_stage("stage");
    step = stagelog_stage("step");
    event = stagelog_event("event");
    for (int at = 0; at < MANY; at++) {
        many[at] = stagelog_event(name_of(at));
    }
    stagelog_begin(stage);
    take_orders(work);
    stagelog_end(stage);
    return EXIT_SUCCESS;
}
