//go:build integration

package pjrt_test

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/quant"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/pjrt"
	"github.com/tenon-ml/tenon/tenontest"
)

// heldBy returns the bytes on a plugin's first device once the garbage is gone.
func heldBy(plugin *pjrt.Plugin) int {
	for held := -1; ; {
		runtime.GC()
		time.Sleep(10 * time.Millisecond) // for the cleanups
		last := held
		if held = plugin.BytesInUse()[0]; held == last {
			return held
		}
	}
}

func TestEveryBlockFormatStaysPacked(t *testing.T) {
	plugin := pjrttest.Quick(t)
	for format := tenon.Q8_0; format < tenon.BlockFormat(quant.FormatCount); format++ {
		t.Run(format.String(), func(t *testing.T) {
			uses, in := usesOfBlocks(t, format)
			want := must(tenon.Compile(uses, tenon.Precision(tenon.F32)).Call(t.Context(), in))
			onDevice := tenon.Compile(uses, tenon.Precision(tenon.F32), tenon.OnDevice(plugin.Devices()[0]))
			before := heldBy(plugin)
			got := must(onDevice.Call(t.Context(), in))
			for i := range got {
				tenontest.Within(t, got[i], want[i], tenontest.Tolerance{Abs: 1e-5})
			}
			tenon.Release(got)
			values, bytes := format.Block()
			if held, packed := heldBy(plugin)-before, tableValues/values*bytes; held != packed {
				t.Errorf("the device holds %d bytes, and the blocks take %d", held, packed)
			}
			runtime.KeepAlive(onDevice)
		})
	}
}

func TestGroupedProductsAndTheirGradientsAgreeWithTheCPU(t *testing.T) {
	const tokens, picks, experts, depth, columns = 13, 2, 4, 6, 5
	random := rand.New(rand.NewPCG(2, 2))
	indices := make([]int32, tokens*picks)
	for i := range indices {
		indices[i] = max(random.Int32N(2*experts)-experts, 0) // most pick the first
	}
	type arguments struct{ Shared, Own, Runs, Table, Indices tensor }
	in := arguments{
		randomValues(random, tokens, depth), randomValues(random, tokens, picks, depth),
		randomValues(random, tokens, 3, depth), randomValues(random, experts, depth, columns),
		tenon.Wrap(indices, tokens, picks),
	}
	all := func(in arguments) (results []tensor) {
		product := func(x, indices tensor) {
			squares := func(of [2]tensor) tensor { return of[0].GroupedMatMul(of[1], indices).PowScalar(2).Sum() }
			_, grads := tenon.Grad(squares, [2]tensor{x, in.Table})
			results = append(results, x.GroupedMatMul(in.Table, indices), grads[0], grads[1])
		}
		product(in.Shared, in.Indices)
		product(in.Own, in.Indices)
		product(in.Runs, in.Indices.Index(1, 0))
		return append(results, in.Shared.GroupedMatMul(in.Table.Cast(tenon.BF16).Cast(tenon.F32), in.Indices))
	}
	got := must(tenon.Compile(all, tenon.OnDevice(pjrttest.Quick(t).Devices()[0])).Call(t.Context(), in))
	for i, want := range all(in) {
		tenontest.Within(t, got[i], want, tenontest.Tolerance{Abs: 1e-6, Rel: 1e-5})
	}
}
