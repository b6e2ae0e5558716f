// Gpu is the program of a folder that checks and times Tenon on a machine that has a GPU, JAX and PyTorch,
// but no Go and no network. The script build makes the folder.
//
//	FOLDER/check [flags] [PART...]
//
// It prints one report, and exits with 1 if anything failed. All work on the device is done by child processes
// with time limits, so that a crash or a hang costs only its own line of the report.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// commit is set by the script.
var commit = "unknown"

// roleVariable makes this program one of its own child processes.
const roleVariable = "TENON_GPU_ROLE"

var roles = map[string]func(args []string) error{"tenon": serveTenon, "open": tryDevice}

// platforms has the peers' name for each of Tenon's.
var platforms = map[string]string{"cuda": "cuda", "xla-cpu": "cpu"}

// A session is one run of the folder.
type session struct {
	device     string
	folder     string // with this program, the peers and the conformance suite
	python     string
	limit      time.Duration
	scale      scale
	parts      []part
	precisions []precision
	env        []string // that lets Tenon find the plugin and what that needs
	report     *report
}

// A part is a section of the report. It ends its processes within the time that it is given.
type part struct {
	name string
	run  func(ctx context.Context, s *session, limit time.Duration)
}

func main() {
	playRole()
	s, logPath, err := parse(os.Args[1:])
	if err != nil {
		exit(2, err)
	}
	log, err := os.Create(logPath)
	if err != nil {
		exit(2, err)
	}
	s.report = newReport(log, logPath)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	exit(1, s.run(ctx, os.Stdout))
}

func playRole() {
	if role, ok := roles[os.Getenv(roleVariable)]; ok {
		exit(1, role(os.Args[1:]))
	}
}

// exit ends the process, with status if there is an error.
func exit(status int, err error) {
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, "check:", err)
	os.Exit(status)
}

func parse(args []string) (s *session, logPath string, err error) {
	s = &session{python: cmp.Or(os.Getenv("TENON_PYTHON"), "python3"), scale: fullScale}
	flags := flag.NewFlagSet("check", flag.ExitOnError)
	flags.StringVar(&s.device, "device", "cuda", "cuda, or xla-cpu to try the folder without a GPU")
	flags.DurationVar(&s.limit, "limit", 450*time.Second, "the time for all parts together")
	flags.StringVar(&logPath, "log", "check.log", "the `file` for all that the processes print")
	small := flags.Bool("small", false, "use tiny models and few cases, whose times mean nothing")
	only := flags.String("precision", "", "only f32, or only bf16")
	flags.Usage = func() {
		fmt.Fprintln(flags.Output(), "Usage: check [flags] [conformance] [gradients] [encoder] [decoder] [training]")
		flags.PrintDefaults()
	}
	_ = flags.Parse(args) // it exits if it fails
	if platforms[s.device] == "" {
		return nil, "", fmt.Errorf("-device must be cuda or xla-cpu, not %q", s.device)
	}
	if s.limit <= 0 {
		return nil, "", errors.New("-limit must be positive")
	}
	unwanted := func(p precision) bool { return *only != "" && p.name != *only }
	s.precisions = slices.DeleteFunc([]precision{f32, bf16}, unwanted)
	if len(s.precisions) == 0 {
		return nil, "", fmt.Errorf("-precision must be f32 or bf16, not %q", *only)
	}
	if *small {
		s.scale = smallScale
	}
	s.parts, err = chooseParts(s.scale, flags.Args())
	if err != nil {
		return nil, "", err
	}
	program, err := os.Executable()
	s.folder = filepath.Dir(program)
	return s, logPath, err
}

// chooseParts returns those that are named, or else all.
func chooseParts(size scale, wanted []string) ([]part, error) {
	parts := []part{{"conformance", replayConformance}}
	for _, w := range size.workloads() {
		parts = append(parts, part{w.name, w.compare})
	}
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("no part is called %q; after the flags, name any of: %s", name, strings.Join(names, " "))
		}
	}
	unwanted := func(p part) bool { return len(wanted) > 0 && !slices.Contains(wanted, p.name) }
	return slices.DeleteFunc(parts, unwanted), nil
}

// killPatience is how long the report waits for processes after killing them. One that is stuck in the
// GPU's driver may never end.
const killPatience = 10 * time.Second

// run prints the report, and returns an error if that has a failure.
func (s *session) run(ctx context.Context, out io.Writer) error {
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, s.limit, fmt.Errorf("the run's %v are over", s.limit))
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.runParts(ctx, began.Add(s.limit))
	}()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(killPatience):
			s.report.fail("the run", errors.New("a process could not be ended, and the later parts did not run"))
		}
	}
	return s.report.finish(out, time.Since(began))
}

func (s *session) runParts(ctx context.Context, deadline time.Time) {
	s.describeMachine(ctx)
	for i, p := range s.parts {
		if ctx.Err() != nil {
			s.report.fail(p.name, fmt.Errorf("not run: %w", context.Cause(ctx)))
			continue
		}
		// More than an equal share, since most parts need less. If every part hangs, the last still gets some.
		limit := time.Until(deadline) * 2 / time.Duration(len(s.parts)-i+1)
		fmt.Fprintf(os.Stderr, "%s, for at most %v\n", p.name, limit.Round(time.Second))
		p.run(ctx, s, limit)
	}
}
