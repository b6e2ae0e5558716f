// Package mpitest runs a test binary as the ranks of an MPI job on this machine.
package mpitest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// The transports that stay on this machine, as values of Open MPI's parameter btl.
const (
	SharedMemory = "self,vader"
	Loopback     = "self,tcp"
)

// Run starts this binary so many times under mpirun, with more environment variables.
// It returns all their output, and an error if the job failed. A job that hangs fails the test.
func Run(t *testing.T, ranks int, transport string, variables ...string) (string, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	job := exec.CommandContext(ctx, "mpirun", "-n", strconv.Itoa(ranks),
		"--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
		"--mca", "plm", "isolated", "--mca", "pml", "ob1", "--mca", "btl", transport,
		"--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo", os.Args[0])
	job.Env = append(os.Environ(), variables...)
	job.Cancel = func() error { return job.Process.Signal(syscall.SIGTERM) } // which it passes on to the ranks
	job.WaitDelay = 10 * time.Second
	output, err := job.CombinedOutput()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		t.Fatalf("%v; install Open MPI (openmpi-bin on Debian)", err)
	case ctx.Err() != nil:
		t.Fatalf("the job hangs:\n%s", output)
	}
	return string(output), err
}
