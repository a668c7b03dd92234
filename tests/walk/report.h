/* Checks for any thread. A failure ends the process, since its peers cannot go on. */
#pragma once

#include "occasion.h"
#include "waiting.h"

#define WALK_PATIENCE_MS 60000U

struct walker;
struct link;

/* What this process's tourist is doing, or NULL. */
extern const char *_Atomic present_episode;

/* In these, `walker` and `link` may be NULL. */
TEST_PRINTF void walk_describe(const char *format, ...);
_Noreturn void walk_fail(const struct walker *walker, const struct link *link);
void walk_require_ok(const struct walker *walker, ib_api_status_t status, const char *call);

#define insist(walker, link, condition, ...)                                                       \
	((condition) ? (void)0 : (walk_describe(__VA_ARGS__), walk_fail(walker, link)))
#define check(link, condition, ...) insist((link)->walker, link, condition, __VA_ARGS__)
#define must(walker, call) walk_require_ok(walker, call, #call)

#define wait_until(walker, condition)                                                              \
	for (struct deadline until = deadline_in(WALK_PATIENCE_MS); !(condition);)                 \
	insist(walker, NULL, deadline_pause(&until), "never became true: %s", #condition)
