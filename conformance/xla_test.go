//go:build integration

package conformance

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
)

var xlaStride = flag.Int("xla-stride", 211, "one in so many cases also goes through XLA's default compiler, which is slow")

func init() {
	flag.BoolFunc("xla", "replay the cases through XLA's CPU plugin", func(string) error {
		replayElsewhere = replayThroughXLA
		return nil
	})
}

func TestThroughXLA(t *testing.T) { replayAgain(t, "-xla", "-xla-stride", strconv.Itoa(*xlaStride)) }

func TestSlowThroughONNXRuntime(t *testing.T) { replayAgain(t, "-onnx-runtime", "-onnx-stride", "1") }

// replayAgain runs each test that replays a family again with some flags, in a process of its own.
func replayAgain(t *testing.T, flags ...string) {
	replaying := regexp.MustCompile(`^(Test\w+)\(t \*testing.T\) \{(?s:.*)\breplay\(t, "(\w+)"`)
	var replayed []string
	for _, path := range must(filepath.Glob("*_test.go")) {
		for function := range strings.SplitSeq(string(must(os.ReadFile(path))), "\nfunc ") {
			match := replaying.FindStringSubmatch(function)
			if match == nil {
				continue
			}
			replayed = append(replayed, match[2])
			t.Run(match[2], func(t *testing.T) {
				t.Parallel()
				args := append([]string{"-test.run", "^" + match[1] + "$", "-test.v"}, flags...)
				output, err := exec.CommandContext(t.Context(), os.Args[0], args...).CombinedOutput()
				if t.Logf("%s", output); err != nil {
					t.Error(err)
				}
			})
		}
	}
	if slices.Sort(replayed); !slices.Equal(replayed, families(t)) {
		t.Errorf("found tests for %v, but the families are %v", replayed, families(t))
	}
}

// casesPerModule share one compilation, whose fixed cost is that of many cases.
const casesPerModule = 64

// trial is a case with its inputs on the CPU.
type trial struct {
	*testCase
	number int
	inputs []tenon.Tensor
}

func trialsOf(cases []testCase) []trial {
	trials := make([]trial, len(cases))
	for i := range cases {
		trials[i] = trial{testCase: &cases[i], number: i}
		for _, input := range cases[i].Inputs {
			trials[i].inputs = append(trials[i].inputs, must(input.array()).tensor())
		}
	}
	return trials
}

func (c trial) call(fs functions, inputs []tenon.Tensor) []tenon.Tensor {
	inputs = slices.Clone(inputs)
	for i, input := range c.Inputs {
		if len(input.Names) > 0 {
			inputs[i] = inputs[i].Named(input.shape().Names()...)
		}
	}
	return fs.call(c.testCase, inputs)
}

// outcome is what a trial gave, on the CPU again.
type outcome struct {
	trial
	got []tenon.Tensor
	err error
}

type xlaReplay struct {
	*testing.T
	fs     functions
	device tenon.Device
}

// replayThroughXLA has the quick compiler try every case. That one rounds some 8-bit floats
// wrongly, so the default compiler has the last word on its failures, as well as on a sample.
func replayThroughXLA(t *testing.T, fs functions, cases []testCase) {
	trials := trialsOf(cases)
	t.Log("the quick compiler:")
	doubted := xlaReplay{t, fs, pjrttest.Quick(t).Devices()[0]}.judge(trials)
	trials = slices.DeleteFunc(trials, func(c trial) bool { return doubted[c.number] == "" && c.number%*xlaStride != 0 })
	t.Logf("the default compiler, with the %d cases that failed:", len(doubted))
	for number, failure := range (xlaReplay{t, fs, pjrttest.Plugin(t).Devices()[0]}).judge(trials) {
		t.Errorf("case %d, %v: %s", number, &cases[number], failure)
	}
}

func (r xlaReplay) run(trials []trial) (outcomes []outcome) {
	var together []trial
	for _, c := range trials {
		if c.Error == "" && !slices.Contains(sizedByData, c.Op) {
			together = append(together, c)
			continue
		}
		got := movedTo(tenon.DefaultDevice(), c.call(r.fs, movedTo(r.device, c.inputs)))
		outcomes = append(outcomes, outcome{c, got, tenon.Eval(r.Context(), got)})
	}
	for module := range slices.Chunk(together, casesPerModule) {
		outcomes = append(outcomes, r.compiled(module)...)
	}
	return outcomes
}

// compiled halves a module that fails, until it has found the cases to blame.
func (r xlaReplay) compiled(trials []trial) (outcomes []outcome) {
	var inputs [][]tenon.Tensor
	for _, c := range trials {
		inputs = append(inputs, c.inputs)
	}
	got, err := tenon.Compile(func(inputs [][]tenon.Tensor) (results [][]tenon.Tensor) {
		for i, c := range trials {
			results = append(results, c.call(r.fs, inputs[i]))
		}
		return results
	}, tenon.OnDevice(r.device)).Call(r.Context(), inputs)
	if half := len(trials) / 2; err != nil && half > 0 {
		return append(r.compiled(trials[:half]), r.compiled(trials[half:])...)
	} else if err != nil {
		return []outcome{{trial: trials[0], err: err}}
	}
	for i, c := range trials {
		outcomes = append(outcomes, outcome{c, movedTo(tenon.DefaultDevice(), got[i]), nil})
	}
	return outcomes
}

func movedTo(d tenon.Device, tensors []tenon.Tensor) []tenon.Tensor {
	return must(tenon.Map(tensors, func(x tenon.Tensor) tenon.Tensor { return x.To(d) }))
}
