//go:build cuda

package pjrt_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/gpt2"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/pjrt"
)

// TestCompileForH100 needs the CUDA plugin and NVIDIA's assembler, but no GPU. docs/devices.md has the command.
func TestCompileForH100(t *testing.T) {
	plugin := must(pjrt.Load(os.Getenv("TENON_PJRT_PLUGIN"), pjrt.Options{
		Client:      map[string]any{"target_config": string(must(os.ReadFile("testdata/h100.txtpb"))), "topology": "1x1x4"},
		CompileOnly: true,
	}))
	t.Log(plugin, plugin.Devices())
	ctx, onGPU := t.Context(), []tenon.Option{tenon.OnDevice(plugin.Devices()[0])}

	// A call compiles first, and only then finds that it cannot copy a tensor.
	compiles := func(name string, call func() error) {
		t.Run(name, func(t *testing.T) {
			cache := t.TempDir()
			t.Setenv("TENON_PJRT_CACHE", cache)
			wantError(t, call(), tenon.ErrBackend, "take a tensor", "loaded only to compile")
			programs := must(filepath.Glob(filepath.Join(cache, "*")))
			if len(programs) != 1 || !bytes.Contains(must(os.ReadFile(programs[0])), []byte("sm_90")) {
				t.Fatalf("want one program for sm_90, got %v", programs)
			}
			t.Logf("the program takes %d bytes", must(os.Stat(programs[0])).Size())
		})
	}
	compiles("MiniLM", func() error {
		model := must(bert.Load(ctx, miniLM, bert.Options{Compile: onGPU}))
		_, err := model.Encode(ctx, bert.Input{IDs: tenon.Zeros(tenon.I32, 8, 128), Lengths: tenon.Ones(tenon.I32, 8)})
		return err
	})
	// Its cache is made on the device before any step, so it needs one that seems to hold tensors.
	t.Run("GPT-2 decoding step", func(t *testing.T) {
		cache := t.TempDir()
		t.Setenv("TENON_PJRT_CACHE", cache)
		meter := pjrttest.NewMeter(plugin.Devices()[0])
		options := lm.Options{Compile: []tenon.Option{tenon.OnDevice(meter.Device)}}
		if _, err := must(gpt2.Load(ctx, gpt2Name, options)).NewSequence().Append(ctx, 0); err != nil {
			t.Fatal(err)
		}
		programs := must(filepath.Glob(filepath.Join(cache, "*")))
		if len(programs) == 0 || len(programs) != int(meter.Programs.Load()) {
			t.Fatalf("the model made %d programs, and the plugin compiled %v", meter.Programs.Load(), programs)
		}
		for _, path := range programs {
			if !bytes.Contains(must(os.ReadFile(path)), []byte("sm_90")) {
				t.Errorf("%s is not for sm_90", path)
			}
		}
	})
	compiles("sharded training step", func() error {
		mesh := must(tenon.NewMesh(plugin.Devices(), overData.Of(2), overModel.Of(2)))
		_, err := tenon.Compile(training.step).Call(ctx, newTraining().on(mesh))
		return err
	})
}
