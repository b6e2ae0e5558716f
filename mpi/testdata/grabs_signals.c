// Stands for a network library that takes over signals as it loads, and has no setting against that.
#include <signal.h>
#include <unistd.h>

static void die(int number) { _exit(number); }

__attribute__((constructor)) static void grab(void) {
	signal(SIGSEGV, die);
	signal(SIGBUS, die);
	signal(SIGHUP, die);
	signal(SIGINT, die);
	signal(SIGTERM, die);
}
