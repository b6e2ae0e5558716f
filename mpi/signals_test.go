//go:build integration && linux

package mpi_test

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tenon-ml/tenon/internal/testing/mpitest"
	"github.com/tenon-ml/tenon/mpi"
)

func init() { jobs["signals"] = signals }

func signals(context.Context, *mpi.World) {
	library := os.Getenv("MPI_TEST_LOADED")
	if !strings.Contains(string(must(os.ReadFile("/proc/self/maps"))), library) {
		panic(library + " was not loaded")
	}
	nilIsStillAPanic()
	for _, sent := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		received := make(chan os.Signal, 1)
		signal.Notify(received, sent)
		must(0, syscall.Kill(os.Getpid(), sent))
		select {
		case <-received:
		case <-time.After(10 * time.Second):
			panic("Go did not get the signal: " + sent.String())
		}
		signal.Stop(received)
	}
}

func TestGoKeepsItsSignalsFromUCX(t *testing.T) {
	t.Setenv("TENON_MPI_LIBRARY", wrapOpenMPI(t, "-l:libucs.so.0"))
	t.Setenv("MPI_TEST_LOADED", "libucs.so")
	t.Setenv("UCX_ERROR_SIGNALS", "SIGSEGV")
	expectSuccess(t, "signals", 2, mpitest.SharedMemory)
}

func TestGoKeepsItsSignalsFromAnyLibrary(t *testing.T) {
	library := wrapOpenMPI(t, "testdata/grabs_signals.c")
	t.Setenv("TENON_MPI_LIBRARY", library)
	t.Setenv("MPI_TEST_LOADED", filepath.Base(library))
	expectSuccess(t, "signals", 2, mpitest.SharedMemory)
}

// wrapOpenMPI builds a library that loads Open MPI and more, as an Open MPI built for a cluster does.
func wrapOpenMPI(t *testing.T, more string) string {
	library := filepath.Join(t.TempDir(), "libwrapped.so")
	build := exec.Command("cc", "-shared", "-fPIC", "-o", library, "-Wl,--no-as-needed", more, "-l:libmpi.so.40")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return library
}
