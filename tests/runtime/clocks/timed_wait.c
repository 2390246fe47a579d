// libfaketime does not know C11's timed wait. librdkafka computes its deadlines by the faked clock, and the kernel
// would hold them against the real one, so this waits for the time that is left by the monotonic clock.

#define _GNU_SOURCE
#include <pthread.h>
#include <threads.h>
#include <time.h>

static const long long SECOND = 1000000000;

static long long nanoseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * SECOND + now.tv_nsec;
}

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline) {
  long long left = deadline->tv_sec * SECOND + deadline->tv_nsec - nanoseconds(CLOCK_REALTIME);
  if (left < 0) left = 0;
  // The clock may have gone back since the deadline was computed. A wait is allowed to end early.
  int is_cut_short = left > SECOND;
  long long until = nanoseconds(CLOCK_MONOTONIC) + (is_cut_short ? SECOND : left);
  struct timespec end = {.tv_sec = until / SECOND, .tv_nsec = until % SECOND};
  int error = pthread_cond_clockwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, CLOCK_MONOTONIC, &end);
  return error && !is_cut_short ? thrd_timedout : thrd_success;
}
