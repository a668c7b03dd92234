/* ibal run: starts a program with our RDMA libraries in place of the system's. */
#include "commands.h"
#include "message.h"
#include "options.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	EXIT_NOT_STARTED = 127,
	OPTION_ISOLATE = OPTION_OWN
};

static const char help[] =
	"Usage: ibal run [--isolate] COMMAND [ARGUMENT...]\n"
	"\n"
	"Runs a program that uses libibverbs, librdmacm or libibumad, and all that it starts, on\n"
	"the software HCA. Exits with the program's status, or with 127 if it cannot be started.\n"
	"\n"
	"  --isolate  use a fresh fabric, which no other command shares\n"
	"\n"
	"Example:\n"
	"  ibal run ibv_devinfo\n";

static PRINTF_LIKE(1) char *text_of(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);

	va_end(arguments);
	if (length < 0)
		die("out of memory");
	return text;
}

/* Takes over `value`. */
static void set_variable(const char *name, char *value)
{
	if (setenv(name, value, 1))
		die("out of memory");
	free(value);
}

/* The libraries lie beside libibal, in the build tree and when installed. */
static char *find_folder(void)
{
	Dl_info library;
	char *path =
		dladdr((void *)ib_open_al, &library) ? realpath(library.dli_fname, NULL) : NULL;

	if (!path)
		die("cannot tell where libibal is");
	char *folder = text_of("%s/ibal", dirname(path));

	free(path);
	return folder;
}

/* Without one of ours, the loader would quietly take the system's. */
static void require(const char *folder, const char *library)
{
	char *path = text_of("%s/%s", folder, library);

	if (access(path, R_OK)) {
		note("cannot read %s: %s; build with libibverbs-dev, librdmacm-dev and "
		     "libibumad-dev installed",
		     path, strerror(errno));
		exit(EXIT_NOT_STARTED);
	}
	free(path);
}

static void choose_libraries(void)
{
	const char *old = getenv("LD_LIBRARY_PATH");
	char *folder = find_folder();

	require(folder, "libibverbs.so.1");
	require(folder, "librdmacm.so.1");
	require(folder, "libibumad.so.3");
	if (strpbrk(folder, ":;")) {
		note("LD_LIBRARY_PATH cannot name %s; install where the path has no : or ;",
		     folder);
		exit(EXIT_NOT_STARTED);
	}
	/* An empty entry would stand for the current folder. */
	set_variable("LD_LIBRARY_PATH",
		     old && *old ? text_of("%s:%s", folder, old) : text_of("%s", folder));
	set_variable("IBAL_ADAPTERS", text_of("soft"));
	free(folder);
}

static _Noreturn void become(char **command)
{
	execvp(command[0], command);
	note("cannot run %s: %s", command[0], strerror(errno));
	_exit(EXIT_NOT_STARTED);
}

/* The last one out removes a fabric, unless it was killed. So we are the last. */
static void clear_fabric(void)
{
	ib_al_handle_t al;

	unsetenv("IBAL_ROCE");
	unsetenv("IBAL_CAPTURE");
	if (ib_open_al(&al) == IB_SUCCESS)
		ib_close_al(al);
}

/* Passes on the signals that a process sends. A terminal's have reached the child already. */
static int await_child(pid_t child, const sigset_t *signals)
{
	int status = 0;

	while (!waitpid(child, &status, WNOHANG)) {
		siginfo_t info;

		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_code <= 0)
			kill(child, info.si_signo);
	}
	return status;
}

static _Noreturn void end_like(int status)
{
	sigset_t fatal;

	if (WIFEXITED(status))
		exit(WEXITSTATUS(status));
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(status));
	signal(WTERMSIG(status), SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(WTERMSIG(status));
	exit(128 + WTERMSIG(status));
}

static _Noreturn void run_isolated(char **command)
{
	static const int watched[] = {
		SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2
	};
	sigset_t signals, before;
	uint64_t name;

	if (getrandom(&name, sizeof(name), 0) < 0)
		die("cannot name a fabric: %s", strerror(errno));
	set_variable("IBAL_FABRIC", text_of("run-%016" PRIx64, name));
	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(watched); i++)
		sigaddset(&signals, watched[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &before);
	pid_t child = fork();

	if (child < 0) {
		note("cannot run %s: %s", command[0], strerror(errno));
		exit(EXIT_NOT_STARTED);
	}
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		sigprocmask(SIG_SETMASK, &before, NULL);
		become(command);
	}
	int status = await_child(child, &signals);

	clear_fabric();
	end_like(status);
}

void run_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, OPTION_HELP },
						 { "isolate", no_argument, NULL, OPTION_ISOLATE },
						 { 0 } };
	bool isolate = false;
	int own = 1;

	/* The options after COMMAND are its own. */
	while (own < argc && argv[own][0] == '-' && strcmp(argv[own++], "--") != 0)
		;
	while (option_next(own, argv, options, help) == OPTION_ISOLATE)
		isolate = true;
	option_no_operands(own, argv);
	if (own == argc)
		die_usage("name a command, such as \"ibv_devinfo\"");
	choose_libraries();
	if (isolate)
		run_isolated(argv + own);
	become(argv + own);
}
