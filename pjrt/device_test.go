//go:build integration

package pjrt_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/pjrt"
	"github.com/tenon-ml/tenon/tenontest"
)

type tensor = tenon.Tensor

var cpu = tenon.DefaultDevice()

func floats(values ...float32) tensor { return tenon.FromSlice(values) }

func twoDevices(t *testing.T) (first, second tenon.Device) {
	devices := pjrttest.Quick(t).Devices()
	return devices[0], devices[1]
}

func wantOn(t *testing.T, d tenon.Device, got, want tensor) {
	t.Helper()
	if tenontest.Equal(t, got, want); got.Device() != d {
		t.Errorf("the tensor is on %v, want %v", got.Device(), d)
	}
}

func TestLazyWorkFollowsItsOperands(t *testing.T) {
	first, second := twoDevices(t)
	x := floats(1, 2, 3, 4).To(first)
	y := x.Add(x).Add(tenon.Ones(tenon.F32, 4)).Mul(floats(2))
	wantOn(t, first, y, floats(6, 10, 14, 18))
	wantOn(t, first, y.Reshape(2, 2).Sum(0), floats(20, 28))
	wantOn(t, second, y.To(second).Neg(), floats(-6, -10, -14, -18))
	wantOn(t, first, x.Neg().To(cpu).Add(floats(1, 1, 1, 1)).To(first).Abs(), floats(0, 1, 2, 3))
	wantOn(t, first, x.MaskedSelect(x.GreaterScalar(2)), floats(3, 4))
	wantOn(t, first, x.Take(0, tenon.FromSlice([]int{-1, 3, -4}).To(first)), floats(4, 4, 1))
	if got := fmt.Sprint(x, " on ", x.Device()); got != "[1. 2. 3. 4.] on xla-cpu:0" {
		t.Errorf("got %s", got)
	}
}

func TestAStoredLoopOfTheCPUServesADevice(t *testing.T) {
	d, _ := twoDevices(t)
	last, sums := tenon.Scan(func(sum, x tensor) (_, _ tensor) { return sum.Add(x), sum },
		tenon.Zeros(tenon.F32), tenon.Ones(tenon.F32, 3), 0)
	must(0, tenon.Eval(t.Context(), last))
	wantOn(t, d, floats(1, 1, 1).To(d).Add(sums), floats(1, 2, 3))
}

func TestMixingDevicesNamesBoth(t *testing.T) {
	first, second := twoDevices(t)
	x := floats(1, 2)
	wantError(t, x.To(first).Add(x).Err(), tenon.ErrValue, "device_test.go:", "Add", "xla-cpu:0", "on cpu", "To")
	wantError(t, tenon.Concat(0, x.To(first), x.To(second)).Err(), tenon.ErrValue, "xla-cpu:0", "xla-cpu:1")

	same := func(in []tensor) []tensor { return in }
	_, err := tenon.Compile(same).Call(t.Context(), []tensor{x.To(first), x.To(second)})
	wantError(t, err, tenon.ErrValue, "xla-cpu:0", "xla-cpu:1")
	_, err = tenon.Compile(same, tenon.OnDevice(cpu)).Call(t.Context(), []tensor{x.To(first)})
	wantError(t, err, tenon.ErrValue, "cpu and xla-cpu:0")
	_, err = tenon.Compile(func(x tensor) tensor { return x.To(second) }).Call(t.Context(), x.To(first))
	wantError(t, err, tenon.ErrValue, "xla-cpu:0", "xla-cpu:1")
}

func TestCompiledFunctionsChooseTheirDevice(t *testing.T) {
	first, second := twoDevices(t)
	ctx, x, weights := t.Context(), floats(1, 2), floats(10, 20)
	scale := func(x tensor) tensor { return x.Mul(weights.AddScalar(1)) }
	f, want := tenon.Compile(scale), floats(11, 42)
	for _, d := range []tenon.Device{first, cpu, second, first} {
		wantOn(t, d, must(f.Call(ctx, x.To(d))), want)
	}
	placed := tenon.Compile(scale, tenon.OnDevice(second))
	wantOn(t, second, must(placed.Call(ctx, x)), want)
	if placed.Device() != second || f.Device() != cpu {
		t.Errorf("the functions say that they are for %v and %v", placed.Device(), f.Device())
	}
	wantOn(t, cpu, must(tenon.Compile(func(x tensor) tensor { return scale(x).To(cpu) }).Call(ctx, x.To(first))), want)
	weights = weights.To(first)
	wantOn(t, first, must(tenon.Compile(scale).Call(ctx, x)), want)

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err := f.Call(cancelled, x.To(first))
	wantError(t, err, context.Canceled)
}

func TestGradientsReturnToTheirVariables(t *testing.T) {
	d, _ := twoDevices(t)
	loss := func(x tensor) tensor { return x.To(d).Mul(x.To(d)).Sum() }
	for _, home := range []tenon.Device{cpu, d} {
		_, grad := tenon.Grad(loss, floats(1, 2).To(home))
		wantOn(t, home, grad, floats(2, 4))
	}
	wantOn(t, d, tenon.Vmap(loss, 0)(floats(1, 2, 3, 4).Reshape(2, 2)), floats(5, 25))
}

func TestDonationEndsOnlyTheDonor(t *testing.T) {
	d, _ := twoDevices(t)
	ctx, x := t.Context(), floats(1, 2).To(d)
	add := tenon.Compile(func(in [2]tensor) [2]tensor { return [2]tensor{in[0].Add(in[1]), in[1].Neg()} })
	state := must(add.Call(ctx, [2]tensor{x, x}))
	shared, donor := state[1].Reshape(2), state[0]
	must(0, tenon.Eval(ctx, shared))
	state = must(add.Call(ctx, tenon.Donate(state)))
	wantError(t, donor.Err(), tenon.ErrDonated)
	wantOn(t, d, shared, floats(-1, -2))
	wantOn(t, d, state[0], floats(1, 2))
	wantOn(t, d, must(add.Call(ctx, tenon.Donate([2]tensor{x, x})))[0], floats(2, 4))
}

func TestStreamsAndGoroutinesShareADevice(t *testing.T) {
	first, second := twoDevices(t)
	ctx, onDevice, onCPU := t.Context(), floats(1, 2).To(first).Neg(), floats(1, 2).Neg()
	stream := tenon.NewStream(tenon.OnDevice(first))
	stream.Eval(ctx, onDevice, onCPU)
	must(0, stream.Wait(ctx))
	wantOn(t, first, onDevice, floats(-1, -2))
	wantOn(t, cpu, onCPU, floats(-1, -2))
	stream.Eval(ctx, floats(1, 2).To(second).Neg())
	wantError(t, stream.Wait(ctx), tenon.ErrValue, "xla-cpu:0", "xla-cpu:1")

	f := tenon.Compile(func(x tensor) tensor { return x.Mul(onCPU) }, tenon.OnDevice(first))
	var callers sync.WaitGroup
	for i := range 16 {
		callers.Go(func() { wantOn(t, first, must(f.Call(ctx, floats(float32(i), 1))), floats(-float32(i), -2)) })
	}
	callers.Wait()
}

func TestQuantizedWeightsAgreeWithTheCPU(t *testing.T) {
	d, _ := twoDevices(t)
	x, _ := tenon.NewRNG(3).Normal(tenon.NewShape(tenon.F32, 3, 300), 0, 1)
	for _, format := range []tenon.BlockFormat{
		tenon.Q8_0, tenon.Q4_0, tenon.Q5_0, tenon.Q4_K, tenon.Q5_K, tenon.Q6_K,
		tenon.Q4_1, tenon.Q5_1, tenon.Q2_K, tenon.Q3_K, tenon.IQ4_NL, tenon.IQ4_XS, tenon.MXFP4,
	} {
		want := x.Quantize(format, 1)
		both := tenon.Compile(func(in [2]tensor) [2]tensor { return [2]tensor{in[0].Quantize(format, 1), in[1].MulScalar(1)} })
		for _, got := range must(both.Call(t.Context(), [2]tensor{x.To(d), want.To(d)})) {
			if !tenontest.Within(t, got, want, tenontest.Tolerance{Abs: 1e-6}) {
				t.Errorf("that is %v", format)
			}
		}
	}
}

func TestProgramsAreCachedOnDisk(t *testing.T) {
	d, _ := twoDevices(t)
	folder := t.TempDir()
	t.Setenv("TENON_PJRT_CACHE", folder)
	entry := func() os.FileInfo {
		wantOn(t, d, must(tenon.Compile(tensor.Neg, tenon.OnDevice(d)).Call(t.Context(), floats(1, 2))), floats(-1, -2))
		paths := must(filepath.Glob(filepath.Join(folder, "*")))
		if len(paths) != 1 {
			t.Fatalf("the cache holds %v", paths)
		}
		return must(os.Stat(paths[0]))
	}
	written := entry()
	if !os.SameFile(written, entry()) {
		t.Error("the program was compiled again")
	}
	must(0, os.Truncate(filepath.Join(folder, written.Name()), written.Size()/2))
	if entry().Size() <= written.Size()/2 {
		t.Error("the damaged entry was not replaced")
	}
}

func TestFailuresOfThePluginHaveHints(t *testing.T) {
	path := pjrttest.Path(t)
	_, err := pjrt.Load(path, pjrt.Options{Client: map[string]any{"cpu_device_count": "many"}})
	wantError(t, err, tenon.ErrBackend, "cpu_device_count must be an int")

	refusing := must(pjrt.Load(path, pjrt.Options{Compiler: map[string]any{"xla_no_such_flag": true}})).Devices()[0]
	_, err = tenon.Data[float32](floats(1, 2).To(refusing).Neg())
	wantError(t, err, tenon.ErrBackend, "device_test.go:", "XLA could not compile", "WriteStableHLO", "xla_no_such_flag")

	if runtime.GOOS == "linux" {
		maps := strings.Fields(string(must(os.ReadFile("/proc/self/maps"))))
		libc := maps[slices.IndexFunc(maps, func(word string) bool { return strings.Contains(word, "/libc.") })]
		_, err = pjrt.Load(libc, pjrt.Options{})
		wantError(t, err, tenon.ErrBackend, "no function GetPjrtApi")
	}
}
