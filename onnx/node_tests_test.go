//go:build integration

package onnx_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/onnx/internal/wire"
)

const nodeTestsScript = "../tools/reference/onnx_node_tests.py"

// These follow the version of onnx in tools/reference/requirements.txt.
const (
	numericNodeTests = 2173
	leastPassing     = 2115
)

// leftOut is a line of testdata/node_tests_left_out.tsv.
type leftOut struct {
	names   *regexp.Regexp
	outcome string // one of those below, or part of the error that refuses the case
	met     bool
}

// The ways in which a case may run and differ from its stored answer.
const (
	otherDraws   = "(random)"   // it expects another generator's numbers
	asRuntime    = "(runtime)"  // ONNX Runtime differs too, and agrees with Tenon
	lessRounding = "(rounding)" // ONNX Runtime differs too, by more
)

func readLeftOut() (list []*leftOut) {
	for line := range strings.Lines(string(must(os.ReadFile("testdata/node_tests_left_out.tsv")))) {
		if fields := strings.Split(line, "\t"); !strings.HasPrefix(line, "#") {
			list = append(list, &leftOut{names: regexp.MustCompile("^test_(" + fields[0] + ")$"), outcome: fields[1]})
		}
	}
	return list
}

// isNumeric reports whether all of a case's inputs and outputs are tensors of numbers.
func isNumeric(folder string) bool {
	file, err := wire.ReadModel(must(os.ReadFile(filepath.Join(folder, "model.onnx"))))
	if err != nil {
		return true
	}
	const stringType = 8
	for _, info := range append(file.Graph.Inputs, file.Graph.Outputs...) {
		if info.NotTensor || info.Type == stringType {
			return false
		}
	}
	return true
}

func TestNodeTests(t *testing.T) {
	cache := filepath.Join(must(os.UserCacheDir()), "tenon", "onnx-node-tests")
	folders := must(filepath.Glob(filepath.Join(pythontest.Run(t, nodeTestsScript, "cases", cache), "test_*")))
	list, runtimeOutputs := readLeftOut(), t.TempDir()
	command := []string{nodeTestsScript, "runtime", runtimeOutputs}
	for _, folder := range folders {
		left := findLeftOut(list, filepath.Base(folder))
		if left != nil && (left.outcome == asRuntime || left.outcome == lessRounding) {
			command = append(command, folder)
		}
	}
	pythontest.Run(t, command...)
	for _, entry := range list {
		if !entry.met {
			t.Errorf("no case matches %v", entry.names)
		}
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		numeric, outcomes := 0, map[string]int{}
		for _, folder := range folders {
			name := filepath.Base(folder)
			if !isNumeric(folder) {
				continue
			}
			numeric++
			outcomes[checkNodeTest(t, folder, findLeftOut(list, name), filepath.Join(runtimeOutputs, name))]++
		}
		t.Log(outcomes)
		if outcomes["passed"] < leastPassing || numeric != numericNodeTests {
			t.Errorf("%d of %d pass; want at least %d of %d",
				outcomes["passed"], numeric, leastPassing, numericNodeTests)
		}
	})
}

func findLeftOut(list []*leftOut, name string) *leftOut {
	for _, entry := range list {
		if entry.names.MatchString(name) {
			entry.met = true
			return entry
		}
	}
	return nil
}

// tolerance is that of ONNX's own runner: the case's, but no less than two steps of BF16.
func tolerance(folder string, dt tenon.DType) (relative, absolute float64) {
	must(fmt.Sscan(string(must(os.ReadFile(filepath.Join(folder, "tolerance.txt")))), &relative, &absolute))
	if dt == tenon.BF16 {
		relative = max(relative, 1.0/64)
	}
	return relative, absolute
}

func checkNodeTest(t *testing.T, folder string, left *leftOut, runtimeOutputs string) (outcome string) {
	name := filepath.Base(folder)
	got, want, err := runFolder(t.Context(), folder)
	switch {
	case err != nil && left == nil:
		t.Errorf("%s: %v", name, err)
		return "failed"
	case err != nil:
		expectError(t, fmt.Errorf("%s: %w", name, err), left.outcome)
		return "refused"
	}
	relative, absolute := tolerance(folder, want[0].DType())
	if left == nil {
		if !agree(t, name, got, want, relative, absolute) {
			return "failed"
		}
		return "passed"
	}
	switch left.outcome {
	case otherDraws:
		if got[0].Shape() != want[0].Shape() {
			t.Errorf("%s: got %v, want %v", name, got[0].Shape(), want[0].Shape())
		}
	case asRuntime, lessRounding:
		var theirs []tenon.Tensor
		for i := range want {
			theirs = append(theirs, readTensor(runtimeOutputs, "output", i))
		}
		if excess(theirs, want, relative) <= absolute {
			t.Errorf("%s: ONNX Runtime gives the stored answer", name)
		} else if left.outcome == asRuntime {
			agree(t, name+", against ONNX Runtime", got, theirs, relative, absolute)
		} else if !(excess(got, want, relative) < excess(theirs, want, relative)) {
			t.Errorf("%s: ONNX Runtime is nearer to the stored answer", name)
		}
	default:
		t.Errorf("%s runs; want an error with %q", name, left.outcome)
	}
	return "differs " + left.outcome
}

// excess is the most by which an element's error passes a relative tolerance.
func excess(got, want []tenon.Tensor, relative float64) (most float64) {
	for i := range want {
		g, w := got[i].Cast(tenon.F64), want[i].Cast(tenon.F64)
		most = max(most, must(tenon.Item[float64](g.Sub(w).Abs().Sub(w.Abs().MulScalar(relative)).Max())))
	}
	return most
}
