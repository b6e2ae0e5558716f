//go:build integration

package pjrt_test

import (
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/gctest"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestAShardedStepEqualsTheUnshardedOne(t *testing.T) {
	ctx, devices, step := t.Context(), pjrttest.Plugin(t).Devices(), tenon.Compile(training.step)
	want := must(step.Call(ctx, must(step.Call(ctx, newTraining()))))
	for _, sizes := range [][2]int{{4, 1}, {1, 4}, {2, 2}} {
		slices.Reverse(devices)
		mesh := must(tenon.NewMesh(devices, overData.Of(sizes[0]), overModel.Of(sizes[1])))
		lazy := newTraining().on(mesh).step()
		lazy.Loss = tensor{}
		got := must(step.Call(ctx, tenon.Donate(lazy)))
		if got.Loss.Device() != mesh || got.Model.Up.Shape().String() != "{width=16,hidden=64!,f32}" {
			t.Errorf("got %v on %v", got.Model.Up.Shape(), got.Loss.Device())
		}
		for i, leaf := range must(tenon.Leaves(got)) {
			if !tenontest.Close(t, leaf.Tensor.To(cpu), must(tenon.Leaves(want))[i].Tensor) {
				t.Errorf("that is %s on %v", leaf.Path, mesh)
			}
		}
	}
}

func TestEachDeviceHoldsAQuarterOfAShardedWeight(t *testing.T) {
	plugin := pjrttest.Plugin(t)
	mesh := must(tenon.NewMesh(plugin.Devices(), overData.Of(1), overModel.Of(4)))
	up := must(tenon.Compile(training.step).Call(t.Context(), newTraining().on(mesh))).Model.Up
	holds := func(bytes int) {
		t.Helper()
		if !gctest.Until(func() bool { return slices.Equal(plugin.BytesInUse(), []int{bytes, bytes, bytes, bytes}) }) {
			t.Errorf("the devices hold %v, want %d each", plugin.BytesInUse(), bytes)
		}
	}
	holds(up.Shape().Bytes() / 4)
	up = up.Shard(hidden, tenon.Unnamed)
	must(0, tenon.Eval(t.Context(), up))
	holds(up.Shape().Bytes())
	tenon.Release(up)
	holds(0)
}

func TestShardsOfEveryLayoutComeBackInOrder(t *testing.T) {
	mesh := must(tenon.NewMesh(pjrttest.Quick(t).Devices(), overData.Of(2), overModel.Of(2)))
	for _, dt := range []tenon.DType{tenon.I32, tenon.U4} {
		x := tenon.Arange(tenon.I32, 0, 2*3*6, 1).Cast(dt).Reshape(2, 3, 6)
		sharded := x.To(mesh).Shard(2, overData).Shard(0, overModel)
		tenontest.Equal(t, sharded.To(cpu), x)
		tenontest.Equal(t, sharded.Shard(0, overData).Permute().To(cpu), x.Permute())
		tenontest.Equal(t, sharded.Slice(2, 1, 4).To(cpu), x.Slice(2, 1, 4))
	}
}

func TestBadMeshesAndShardsAreErrors(t *testing.T) {
	devices := pjrttest.Quick(t).Devices()
	refused := func(kind error, want string, devices ...tenon.Device) {
		t.Helper()
		_, err := tenon.NewMesh(devices, overData.Of(2))
		wantError(t, err, kind, want)
	}
	mesh := must(tenon.NewMesh(devices, overData.Of(4)))
	refused(tenon.ErrShape, "4 devices do not make a grid", devices...)
	refused(tenon.ErrValue, "xla-cpu:0 is listed twice", devices[0], devices[0])
	refused(tenon.ErrValue, "cpu is not one", devices[0], cpu)
	refused(tenon.ErrValue, "mesh{data=4} of xla-cpu:0,", devices[0], mesh)
	refused(tenon.ErrValue, "different plugins", devices[0], pjrttest.Plugin(t).Devices()[1])

	x := tenon.Zeros(tenon.F32, 6)
	wantError(t, x.Shard(0, overData).Err(), tenon.ErrValue, "cpu, which is not a mesh")
	wantError(t, x.To(mesh).Shard(0, overData).Err(), tenon.ErrShape, "among 4 devices")
	wantError(t, x.To(mesh).Shard(0, overModel).Err(), tenon.ErrShape, "model")
}
