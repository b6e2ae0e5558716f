package conv_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

// wideLayer is a convolution with enough channels and pixels for Winograd's method.
type wideLayer struct {
	images, in, out, height, width int
	taps, padding                  []int
	dilation                       int
}

var wideLayers = []wideLayer{
	{1, 64, 64, 32, 32, []int{3, 3}, []int{1, 1}, 1},
	{3, 50, 83, 21, 18, []int{3, 3}, []int{0, 2}, 1},
	{1, 160, 130, 14, 14, []int{3, 3}, []int{1, 1}, 1},
	{9, 70, 70, 50, 2, []int{3, 3}, []int{7, 1}, 1},
	{2, 160, 150, 1, 301, []int{1, 3}, []int{0, -1}, 1},
	{1, 17, 24, 41, 38, []int{5, 5}, []int{2, 3}, 1},
	{1, 40, 48, 30, 33, []int{2, 2}, []int{1, 0}, 1},
	{1, 50, 70, 40, 9, []int{7, 1}, []int{3, 0}, 1},
	{1, 61, 64, 1, 203, []int{1, 11}, []int{0, 5}, 1},
	{1, 48, 40, 31, 29, []int{3, 3}, []int{2, 1}, 2},
}

func (l wideLayer) options() tenon.ConvOptions {
	o := tenon.ConvOptions{Padding: l.padding, Dilation: []int{1, l.dilation}}
	if l.taps[0] > 1 {
		o.Dilation[0] = l.dilation
	}
	return o
}

func (l wideLayer) operands() (x, w []float32) {
	g := graphtest.New(1)
	normal := func(count int, mean float64) (values []float32) {
		for range count {
			values = append(values, float32(g.NormFloat64()+mean))
		}
		return values
	}
	return normal(l.images*l.in*l.height*l.width, 0.5), normal(l.out*l.in*graphtest.Elements(l.taps), 0)
}

// run convolves and doubles, with the weights as a constant or as an argument.
func (l wideLayer) run(t *testing.T, dt tenon.DType, x, w []float32, isConstant bool) []float64 {
	t.Helper()
	weights := tenon.FromSlice(w, l.out, l.in, l.taps[0], l.taps[1])
	layer := func(x tensor) tensor {
		y := x.Cast(dt).Conv(weights.Cast(dt), l.options())
		return y.Add(y).Permute(0, 2, 3, 1)
	}
	images := tenon.FromSlice(x, l.images, l.in, l.height, l.width)
	y := layer(images)
	if isConstant {
		var err error
		y, err = tenon.Compile(layer).Call(t.Context(), images)
		if err != nil {
			t.Fatal(err)
		}
	}
	values, err := tenon.Data[float64](y.Cast(tenon.F64))
	if err != nil {
		t.Fatal(err)
	}
	return values
}

// requireNear allows an error of 1e-5 of the largest result, and wants the same NaNs and infinities.
func requireNear(t *testing.T, got, want []float64) {
	t.Helper()
	scale, worst := 0.0, 0.0
	for i, v := range want {
		if math.IsNaN(v) != math.IsNaN(got[i]) || (math.IsInf(v, 0) || math.IsInf(got[i], 0)) && got[i] != v {
			t.Fatalf("element %d is %v, not %v", i, got[i], v)
		} else if v-v == 0 {
			scale, worst = max(scale, math.Abs(v)), max(worst, math.Abs(got[i]-v))
		}
	}
	t.Logf("the error is %.2g of the largest result", worst/scale)
	if worst > 1e-5*scale {
		t.Fail()
	}
}

func eachWideLayer(t *testing.T, test func(t *testing.T, l wideLayer, x, w []float32)) {
	for _, backend := range enginetest.Backends(t) {
		if !backend.Machine().Generates() {
			continue
		}
		for i, l := range wideLayers {
			t.Run(fmt.Sprint(backend.Name(), "/", i), func(t *testing.T) {
				defer engine.Use(backend)()
				x, w := l.operands()
				enginetest.GuardPages(t, i%2 == 0, func() { test(t, l, x, w) })
			})
		}
	}
}

func TestWinogradIsNearF64AtAnyThreadCount(t *testing.T) {
	eachWideLayer(t, func(t *testing.T, l wideLayer, x, w []float32) {
		want := l.run(t, tenon.F64, x, w, false)
		requireNear(t, l.run(t, tenon.F32, x, w, false), want)
		got := l.run(t, tenon.F32, x, w, true)
		requireNear(t, got, want)
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
		if !slices.Equal(l.run(t, tenon.F32, x, w, true), got) {
			t.Error("five threads give other bits")
		}
	})
}

func TestWinogradConfinesWhatIsNotFinite(t *testing.T) {
	eachWideLayer(t, func(t *testing.T, l wideLayer, x, w []float32) {
		g := graphtest.New(2)
		for _, v := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Inf(1)} {
			x[g.IntN(len(x))] = float32(v)
		}
		x[0], x[len(x)-1] = float32(math.Inf(1)), float32(math.NaN())
		requireNear(t, l.run(t, tenon.F32, x, w, true), l.run(t, tenon.F64, x, w, false))
	})
}

func TestWinogradDoesNotOverflowBeforePlainSums(t *testing.T) {
	eachWideLayer(t, func(t *testing.T, l wideLayer, x, w []float32) {
		for i := range x {
			x[i] *= 5e37
		}
		for i := range w {
			w[i] *= 1e-6
		}
		requireNear(t, l.run(t, tenon.F32, x, w, true), l.run(t, tenon.F64, x, w, false))
	})
}

func TestWideLayersUseWinograd(t *testing.T) {
	eachWideLayer(t, func(t *testing.T, l wideLayer, x, w []float32) {
		weights := tenon.FromSlice(w, l.out, l.in, l.taps[0], l.taps[1])
		layer := tenon.Compile(func(x tensor) tensor { return x.Conv(weights, l.options()) })
		report, err := layer.Explain(t.Context(), tenon.FromSlice(x, l.images, l.in, l.height, l.width))
		if err != nil || !strings.Contains(report.String(), "winograd") {
			t.Errorf("error %v, and the steps\n%v", err, report)
		}
	})
}

func TestWinogradWithDilationsGroupsAndVolumes(t *testing.T) {
	cases := []struct {
		x, w []int
		o    tenon.ConvOptions
	}{
		{[]int{1, 64, 300}, []int{64, 64, 7}, tenon.ConvOptions{Padding: []int{9}, Dilation: []int{3}}},
		{[]int{1, 64, 251}, []int{64, 64, 7}, tenon.ConvOptions{Padding: []int{13}, Dilation: []int{5}}},
		{[]int{1, 64, 280}, []int{64, 64, 7}, tenon.ConvOptions{Padding: []int{-3}, Dilation: []int{2}}},
		{[]int{1, 99, 22, 21}, []int{120, 33, 3, 3}, tenon.ConvOptions{Padding: []int{1}, Groups: 3}},
		{[]int{2, 11, 3, 15, 16}, []int{24, 11, 3, 3, 3}, tenon.ConvOptions{Padding: []int{1}}},
		{[]int{1, 32, 7, 16, 15}, []int{32, 32, 1, 3, 3}, tenon.ConvOptions{Padding: []int{1}, Stride: []int{2, 1, 1}}},
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, c := range cases {
			g := graphtest.New(3)
			x, w := g.Dense(tenon.F32, -3, 4, c.x...), g.Dense(tenon.F32, -3, 4, c.w...)
			layer := tenon.Compile(func(x tensor) tensor { return x.Conv(w, c.o).Cast(tenon.F64) })
			report, _ := layer.Explain(t.Context(), x)
			y, err := layer.Call(t.Context(), x)
			if err != nil || report.Backend != "portable" && !strings.Contains(report.String(), "winograd") {
				t.Fatalf("error %v, and the steps\n%v", err, report)
			}
			got, _ := tenon.Data[float64](y)
			want, err := tenon.Data[float64](x.Cast(tenon.F64).Conv(w.Cast(tenon.F64), c.o))
			if err != nil || len(got) != len(want) {
				t.Fatal(err, len(got), len(want))
			}
			requireNear(t, got, want)
		}
	})
}
