package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// quitPatience is how long a Go process has to print its stacks before it is killed.
const quitPatience = time.Second

// A launcher returns a process, not yet started, that ends with ctx.
type launcher func(ctx context.Context) *exec.Cmd

// goProgram runs a program of the folder. If it hangs, its log shows where.
func (s *session) goProgram(name string, env []string, args ...string) launcher {
	return func(ctx context.Context) *exec.Cmd {
		cmd := exec.CommandContext(ctx, filepath.Join(s.folder, name), args...)
		// Without the cache, a second run takes as long to compile as the first.
		cmd.Dir, cmd.Env = s.folder, append(append(os.Environ(), "TENON_PJRT_CACHE=off"), env...)
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
		return cmd
	}
}

// self runs this program in one of its roles.
func (s *session) self(role string, env []string, args ...string) launcher {
	return s.goProgram("check", append([]string{roleVariable + "=" + role}, env...), args...)
}

func (s *session) script(name string, args ...string) launcher {
	return func(ctx context.Context) *exec.Cmd {
		cmd := exec.CommandContext(ctx, s.python, append([]string{filepath.Join(s.folder, "peers", name)}, args...)...)
		// JAX would take three quarters of the memory, which the contenders share.
		cmd.Env = append(os.Environ(), "XLA_PYTHON_CLIENT_PREALLOCATE=false", "PYTHONFAULTHANDLER=1")
		return cmd
	}
}

func timeIsUp(limit time.Duration) error {
	return fmt.Errorf("not done within %v", limit.Round(100*time.Millisecond))
}

// output runs a process to its end, and returns its standard output. The log gets all that it prints.
func (s *session) output(ctx context.Context, label string, limit time.Duration, launch launcher) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, timeIsUp(limit))
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := launch(ctx)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, quitPatience
	err := cmd.Run()
	s.report.log(label, stdout.String()+stderr.String())
	switch {
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil:
		err = withLog(err, stderr.String())
	}
	return strings.TrimSpace(stdout.String()), err
}

// crashMarks begin the report of a crash, which Go follows with pages of stacks and registers.
var crashMarks = []string{"\npanic: ", "\nfatal error: ", "\nSIG", "\nFatal Python error: "}

// withLog adds the lines of a process's log that are likeliest to say why it failed.
func withLog(err error, log string) error {
	const mostLines = 4
	log = "\n" + log
	for _, mark := range crashMarks {
		if before, after, found := strings.Cut(log, mark); found {
			heading, _, _ := strings.Cut(after, "\n")
			log = before + mark + heading
		}
	}
	lines := strings.Split(strings.TrimSpace(log), "\n")
	if lines[0] == "" {
		return err
	}
	return errors.Join(err, errors.New(strings.Join(lines[max(0, len(lines)-mostLines):], "\n")))
}
