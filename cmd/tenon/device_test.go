//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/npy"
)

func TestCommandsOnADevice(t *testing.T) {
	cache, out := t.TempDir(), t.TempDir()
	t.Setenv("TENON_PJRT_PLUGIN", pjrttest.Path(t))
	t.Setenv("TENON_PJRT_CACHE", cache)
	if got := succeed(t, "", "info"); !strings.Contains(got, "xla-cpu:0 (cpu, PJRT 0.") {
		t.Errorf("no device in\n%s", got)
	}
	compiled := 0
	onDevice := func(args ...string) string {
		status, stdout, stderr := execute(t, "", append(args, "--device", "xla-cpu")...)
		if status != 0 {
			t.Fatalf("%v: %s", args, stderr)
		}
		before := compiled
		if compiled = len(must(os.ReadDir(cache))); compiled == before {
			t.Errorf("%v compiled nothing for the device", args)
		}
		return stdout
	}
	x, bias := affineArgs(t)
	onDevice("run", affineModel, x, bias, "--out", out)
	if y := must(tenon.Data[float32](must(npy.Load(filepath.Join(out, "0.npy"))))); !slices.Equal(y, []float32{1, 2.5, 3, -4, -4.5, -6}) {
		t.Errorf("the output is %v", y)
	}
	onDevice("bench", affineModel, inputArg(t, "x", tenon.Ones(tenon.F32, 5, 2)), bias)
	texts, vectors := reference()
	checkLines(t, onDevice("embed", "../../models/bert/testdata/base", texts[0]), vectors[:1])
	generate := []string{"generate", "openai-community/gpt2", "A joint", "--max-tokens", "2"}
	_, want, _ := execute(t, "", generate...)
	if got := onDevice(generate...); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSlowEveryTaskTakesADevice(t *testing.T) {
	t.Setenv("TENON_PJRT_PLUGIN", pjrttest.Path(t))
	speech := filepath.Join(t.TempDir(), "speech.wav")
	must(0, exec.CommandContext(t.Context(), "espeak-ng", "-w", speech, "A tenon fits.").Run())
	for _, args := range [][]string{
		{"rerank", withHead(t, "BertForSequenceClassification", "a"), "q", "fox"},
		{"classify", withHead(t, "BertForSequenceClassification", "a"), "fox"},
		{"entities", withHead(t, "BertForTokenClassification", "I-X"), "fox"},
		{"answer", withHead(t, "BertForQuestionAnswering", "a"), "q", "fox"},
		{"classify", tinyViT, photo},
		{"chat", chattingModel(t, nil), "--max-tokens", "2"},
		{"transcribe", "openai/whisper-tiny", speech},
	} {
		cache := t.TempDir()
		t.Setenv("TENON_PJRT_CACHE", cache)
		status, stdout, stderr := execute(t, "a\n", append(args, "--device", "xla-cpu")...)
		if programs := len(must(os.ReadDir(cache))); status != 0 || stdout == "" || programs == 0 {
			t.Errorf("%s gave the status %d and %q, from %d programs: %s", args[0], status, stdout, programs, stderr)
		}
	}
}

func TestStableHLORunsInTheReferenceInterpreter(t *testing.T) {
	x, _ := affineArgs(t)
	pythontest.Run(t, "-c", `
import sys, numpy as np
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
with mlir.make_ir_context(), ir.Location.unknown():
    inputs = [ir.DenseElementsAttr.get(np.float32(v)) for v in ([[1, 0], [0, -1]], [0, 0.5, 0])]
    y, best = (np.array(r).tolist() for r in stablehlo.eval_module(ir.Module.parse(sys.argv[1]), inputs))
assert (y, best) == ([[1, 2.5, 3], [-4, -4.5, -6]], [2, 0]), (y, best)
`, succeed(t, "", "explain", affineModel, x, "--stablehlo"))
}
