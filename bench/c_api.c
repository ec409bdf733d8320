/* A contender that begins and ends one event through stagelog.h. */
#include <stagelog.h>

#include "contender.h"

static void work(long long calls, const char *rest) {
    (void)rest;
    const stagelog_id event = stagelog_event("event");
    for (long long call = 0; call < calls; call++) {
        stagelog_begin(event);
        stagelog_end(event);
    }
}

int main(void) {
    const stagelog_id stage = stagelog_stage("stage");
    stagelog_begin(stage);
    take_orders(work);
    stagelog_end(stage);
    return EXIT_SUCCESS;
}
