// The end of a construct with lastprivate(conditional:), as the plugin has rewritten it.
#include "runtime.h"

// A thread's last assignment to the variable.
typedef struct {
  uint64_t iteration, is_made, value[2];
} Assignment;

// One more than the team's last iteration that assigns, or 0; then that iteration's value.
SHARED uint64_t __berth_last_assignment[3];

// Every thread of a team calls this, and each then has the team's last assignment.
ENTRY void __berth_last_of_team(Assignment *own) {
  if (__berth_thread()->team_size == 1)
    return;
  uint64_t *last = (uint64_t *)__berth_last_assignment;
  const uint64_t rank = own->is_made ? own->iteration + 1 : 0;
  if (__berth_thread()->number == 0)
    last[0] = 0;
  __berth_team_barrier();
  if (rank > 0)
    __atomic_fetch_max(last, rank, __ATOMIC_RELAXED);
  __berth_team_barrier();
  if (rank > 0 && rank == last[0])
    last[1] = own->value[0], last[2] = own->value[1];
  __berth_team_barrier();
  *own = (Assignment){.is_made = last[0] > 0, .value = {last[1], last[2]}};
  __berth_team_barrier();
}
