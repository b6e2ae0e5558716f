package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

func TestMain(m *testing.M) {
	roles["fake"] = fakePeer
	playRole()
	os.Exit(m.Run())
}

// fakePeer has one call, which goes as its argument says.
func fakePeer(args []string) error {
	return wire.Serve(os.Stdin, os.Stdout, "v1", func(wire.Task, []wire.Array, []wire.Array) (variants, error) {
		values := []float32{3, 4}
		switch args[0] {
		case "wrong":
			values[1] += 0.005
		case "nan":
			values[0] = float32(math.NaN())
		case "short":
			values = values[:1]
		case "crashing":
			fmt.Fprintln(os.Stderr, "Check failed: the stream is ok")
			panic("out of luck")
		case "hanging":
			time.Sleep(time.Hour)
		case "refusing":
			return nil, errors.New("no such kernel")
		}
		results := func() ([]wire.Array, error) { return []wire.Array{{Sizes: []int{len(values)}, Floats: values}}, nil }
		return variants{"only": {Call: func() error { return nil }, Results: results}}, nil
	})
}

func fake(manner string) *contender {
	return &contender{library: manner, precision: f32, launch: func(ctx context.Context) *exec.Cmd {
		cmd := exec.CommandContext(ctx, os.Args[0], manner)
		cmd.Env = append(os.Environ(), roleVariable+"=fake")
		if manner == "missing" {
			cmd.Path += ".absent"
		}
		return cmd
	}}
}

// holdAmong returns the report of a contest between fakes, of which the first is the reference.
func holdAmong(t *testing.T, limit time.Duration, manners ...string) (string, error) {
	var contenders []*contender
	for _, manner := range manners {
		contenders = append(contenders, fake(manner))
	}
	s := &session{scale: smallScale, report: newReport(io.Discard, "")}
	w := workload{name: "test", calls: []string{"only"}, model: checkpoint{weights: map[string][]int{"w": {1}}}}
	if err := w.hold(t.Context(), s, contenders, limit); err != nil {
		t.Fatal(err)
	}
	s.report.table(w.calls, contenders)
	var out strings.Builder
	err := s.report.finish(&out, 0)
	return out.String(), err
}

func wantMatches(t *testing.T, report string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(report) {
			t.Errorf("nothing matches %q in\n%s", pattern, report)
		}
	}
}

func TestEachFailureIsALineAndTheRestStillRun(t *testing.T) {
	report, err := holdAmong(t, time.Minute, "reference", "wrong", "nan", "short", "crashing", "refusing", "missing", tenonName, "right")
	if err == nil {
		t.Error("the run passed")
	}
	wantMatches(t, report,
		`FAILED test wrong f32\n.*error of 0.001, and the limit is 0.0001`,
		`FAILED test nan f32\n.*error of NaN`,
		`FAILED test short f32\n.*sizes \[1\], not F32 of \[2\]`,
		`FAILED test crashing f32\n.*exit status 2.*\n.*Check failed.*\n.*panic: out of luck\n\n`,
		`FAILED test refusing f32\n.*no such kernel`,
		`FAILED test missing f32\n.*\.absent`,
		`only +wrong +f32 +1.0e-03 .* FAILED\n`,
		`only +right +f32 +0.0e\+00 +[\d.]+ +[\d.]+ .* ok\n`,
		`\n6 failures`)
}

func TestAHangEndsAtItsLimit(t *testing.T) {
	report, _ := holdAmong(t, 125*time.Millisecond, "hanging")
	wantMatches(t, report, `FAILED test hanging f32\n +not done within 100ms`)
}

func TestNothingPassesWithoutTheReference(t *testing.T) {
	report, _ := holdAmong(t, time.Minute, "refusing", "right")
	wantMatches(t, report, `FAILED test right f32\n +not checked`)
}

func TestPartsAfterTheDeadlineAreFailures(t *testing.T) {
	wait := func(ctx context.Context, _ *session, _ time.Duration) { <-ctx.Done() }
	s := &session{limit: time.Millisecond, parts: []part{{"first", wait}, {"last", wait}}, report: newReport(io.Discard, "")}
	var out strings.Builder
	if s.run(t.Context(), &out) == nil {
		t.Error("the run passed")
	}
	wantMatches(t, out.String(), `last\n +not run: the run's 1ms are over`)
}

func TestTheUsersSettingsOutliveJAXsPaths(t *testing.T) {
	t.Setenv("TENON_PJRT_PLUGIN", "")
	t.Setenv("LD_LIBRARY_PATH", "/driver")
	t.Setenv("XLA_FLAGS", "--own")
	found := installation{Plugins: []string{"/p.so"}, Libraries: []string{"/a", "/b"}, Toolkit: "/my cuda"}
	want := []string{"TENON_PJRT_PLUGIN=/p.so", "LD_LIBRARY_PATH=/a:/b:/driver", "XLA_FLAGS=--xla_gpu_cuda_data_dir='/my cuda' --own"}
	if got := found.variables(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestMemoryIsSummedOverAProcesssGPUs(t *testing.T) {
	if got := parseMemory("17, 600\n17, 20\n18, [N/A]\n19, 5"); len(got) != 2 || got[17] != 620 || got[19] != 5 {
		t.Errorf("got %v", got)
	}
}
