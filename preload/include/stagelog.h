/* stagelog: stages and events for C99 and C++.
 *
 *     stagelog_id solve = stagelog_event("solve");
 *     stagelog_begin(solve);
 *     ...
 *     stagelog_end(solve);
 *
 * Build with `pkg-config --cflags --libs stagelog`. The first call starts the run, from the
 * STAGELOG_ settings in the environment, and the program's exit ends it. Any thread may call any
 * function, though not from a signal handler. A null name, an unknown id or an end with no begin is
 * ignored, with one warning on standard error.
 */
#ifndef STAGELOG_H
#define STAGELOG_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Calls go straight to the library, not through a stub, where the compiler can arrange it. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define STAGELOG_DIRECT __attribute__((noplt))
#endif
#endif
#ifndef STAGELOG_DIRECT
#define STAGELOG_DIRECT
#endif

/* A stage or an event. It is never 0, and it is valid on every thread of the process. */
typedef int stagelog_id;

/* The id of a phase of the program. The name is copied. One name always gives one id. */
stagelog_id stagelog_stage(const char *name);

/* The id of any other piece of work. */
stagelog_id stagelog_event(const char *name);

/* Enters the stage or event, under whatever is open on this thread. */
STAGELOG_DIRECT void stagelog_begin(stagelog_id id);

/* Ends this thread's latest begin of that id. Regions may end in any order. */
STAGELOG_DIRECT void stagelog_end(stagelog_id id);

/* Counts floating-point operations for whatever is open on this thread. */
void stagelog_flops(uint64_t count);

/* Counts bytes moved, in the same way. */
void stagelog_bytes(uint64_t count);

/* Reports the latest figure under a name, such as a residual. */
void stagelog_value(const char *name, double value);

#undef STAGELOG_DIRECT

#ifdef __cplusplus
}

namespace stagelog {

/* Begins a stage or an event, and ends it however the scope is left. */
class scope {
public:
    explicit scope(stagelog_id id) : id_(id) { stagelog_begin(id); }
    ~scope() { stagelog_end(id_); }

private:
    /* Not `= delete`, so that C++98 can read this. */
    scope(const scope &);
    scope &operator=(const scope &);

    stagelog_id id_;
};

} /* namespace stagelog */
#endif

#endif
