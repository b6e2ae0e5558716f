//go:build (linux || darwin) && (amd64 || arm64)

package mpi

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/ebitengine/purego"
)

// Open MPI's network libraries install signal handlers as they load, which would make a nil
// dereference end the process where Go has it panic. Those with a setting are asked not to.
// Any other, such as libfabric, has its handlers taken out again once MPI has started.

// declineHandlers must come before the libraries load, and overrides the user's settings.
func declineHandlers() error {
	return errors.Join(
		os.Setenv("UCX_ERROR_SIGNALS", ""),
		os.Setenv("UCX_HANDLE_ERRORS", ""), // or it replaces the thread's signal stack
		os.Setenv("UCX_DEBUG_SIGNO", "0"),  // or it takes SIGHUP
		os.Setenv("IPATH_NO_BACKTRACE", "1"),
		os.Setenv("HFI_NO_BACKTRACE", "1"),
		os.Unsetenv("HFI_BACKTRACE"),
		os.Unsetenv("PSM3_BACKTRACE"),
	)
}

// goSignals are those that Go turns into panics, preempts and profiles by, or ends a program for.
var goSignals = []syscall.Signal{
	syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGTRAP, syscall.SIGABRT,
	syscall.SIGURG, syscall.SIGPROF, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
}

// signalAction has room for C's struct sigaction, which takes at most 152 bytes.
type signalAction [32]uint64

// saveHandlers returns a function that puts back the present handlers of goSignals.
func saveHandlers() (restore func(), err error) {
	address, err := purego.Dlsym(purego.RTLD_DEFAULT, "sigaction")
	if err != nil {
		return nil, err
	}
	var sigaction func(signal int32, action, previous *signalAction) int32
	purego.RegisterFunc(&sigaction, address)
	saved := make([]signalAction, len(goSignals))
	for i, signal := range goSignals {
		if sigaction(int32(signal), nil, &saved[i]) != 0 {
			return nil, fmt.Errorf("cannot read the handler of signal %d", signal)
		}
	}
	return func() {
		for i, signal := range goSignals {
			sigaction(int32(signal), &saved[i], nil) // it fails only for a signal that could not be read
		}
	}, nil
}
