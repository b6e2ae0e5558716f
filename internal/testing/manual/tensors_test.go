package manual_test

import (
	"context"
	"expvar"
	"fmt"
	"math"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

var (
	D, Wide, In, Head    = tenon.Name("d"), tenon.Name("wide"), tenon.Name("in"), tenon.Name("head")
	Batch, Hidden, Class = tenon.Name("batch"), tenon.Name("hidden"), tenon.Name("class")
	Time, Frame, Bin     = tenon.Name("time"), tenon.Name("frame"), tenon.Name("bin")
)

func filled(value float64, dims ...tenon.Dim) tenon.Tensor {
	return tenon.Full(tenon.NewShape(tenon.F32).Insert(0, dims...), value)
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("got %s, want %s", text, want)
	}
}

func TestTheReadme(t *testing.T) {
	wq := filled(0.25, D.Of(8), tenon.Name("chan").Of(4))
	ctx, wk, wv, x := t.Context(), wq, wq, filled(1, tenon.Name("seq").Of(3), D.Of(8))

	var Seq, Key, D, Chan = tenon.Name("seq"), tenon.Name("key"), tenon.Name("d"), tenon.Name("chan")

	attend := tenon.Compile(func(x tenon.Tensor) tenon.Tensor { // x is {seq, d}; the weights are {d, chan}
		q := x.Dot(wq, D)
		k := x.Dot(wk, D).Rename(Seq, Key)
		v := x.Dot(wv, D).Rename(Seq, Key)
		return q.Dot(k, Chan).MulScalar(0.125).Softmax(Key).Dot(v, Key)
	})
	y, err := attend.Call(ctx, x)
	// A mistake reads: model.go:12: Dot: axis d has size 512 in {seq=128,d=512,f32} but 384 in {d=384,chan=64,f32}
	check(err)
	tenontest.Close(t, y, filled(2, Seq.Of(3), Chan.Of(4)))
	expectQuoted(t, "README.md", filled(0, Seq.Of(128), D.Of(512)).Dot(filled(0, D.Of(384), Chan.Of(64)), D))
}

// expectQuoted checks that a page quotes a tensor's error.
func expectQuoted(t *testing.T, page string, failed tenon.Tensor) {
	t.Helper()
	if _, message, _ := strings.Cut(failed.Err().Error(), ": "); !strings.Contains(filesEndingIn(".md")[page], message) {
		t.Errorf("%s does not say %s", page, message)
	}
}

func TestKMeans(t *testing.T) {
	var Point, Cluster, D = tenon.Name("point"), tenon.Name("cluster"), tenon.Name("d")

	points := tenon.FromSlice([]float32{0, 0, 0, 2, 10, 0, 10, 2, 10, 4}, 5, 2).Named(Point, D)
	centred := points.Sub(points.Mean(Point)) // {point, d} less {d}
	tenontest.Close(t, centred.Index(Point, 0), tenon.FromSlice([]float32{-6, -1.6}).Named(D))

	centres := points.Slice(Point, 1, 3).Rename(Point, Cluster)
	for range 3 {
		distances := points.Expand(Cluster.Of(2)).Sub(centres).PowScalar(2).Sum(D)
		members := distances.ArgMin(Cluster).OneHot(-1, Cluster.Of(2), tenon.OneHotOptions{}) // {point, cluster}
		centres = members.Dot(points, Point).Div(members.Sum(Point))                          // {cluster, d}
	}
	values, err := tenon.Data[float32](centres.Permute(Cluster, D)) // [0 1 10 2]
	check(err)
	expect(t, values, "[0 1 10 2]")

	lengths := points.Dot(points, D)                      // {point}: each with itself
	pairs := points.Dot(points.Rename(Point, Cluster), D) // {point, cluster}
	expect(t, must(tenon.Data[float32](lengths)), "[0 4 100 104 116]")
	expect(t, must(tenon.Data[float32](pairs.Index(Point, 1))), "[0 4 0 4 8]")

	for _, mistake := range []tenon.Tensor{points.Sub(centres), points.Sum(Cluster), points.Add(tenon.Ones(tenon.F32, 2)), points.Add(points.ArgMax(D))} {
		expectQuoted(t, "docs/named-axes.md", mistake)
	}
}

type Gated struct {
	Gate, Up, Down tenon.Tensor // each {d, wide}
}

func (g Gated) Apply(x tenon.Tensor) tenon.Tensor {
	h := x.Dot(g.Gate, D).Silu().Mul(x.Dot(g.Up, D))
	return x.Add(h.Dot(g.Down, Wide))
}

func TestALayer(t *testing.T) {
	half := filled(0.5, D.Of(2), Wide.Of(4))
	layer := Gated{half, half, half}
	for _, x := range []tenon.Tensor{filled(1, D.Of(2)), filled(1, D.Of(2), Batch.Of(3), Time.Of(5))} {
		tenontest.Close(t, must(tenon.Compile(layer.Apply).Call(t.Context(), x)), x.AddScalar(2/(1+math.Exp(-1))))
	}
	myLayer := func(g Gated) tenon.Tensor { return g.Apply(filled(1, D.Of(2)).Cast(tenon.F64)) }
	params, err := tenon.Map(layer, func(w tenon.Tensor) tenon.Tensor { return w.Cast(tenon.F64) })
	check(err)
	tenontest.Gradient(t, myLayer, params, tenontest.GradientOptions{})
}

func TestASpectrogram(t *testing.T) {
	signal := tenon.Arange(tenon.F32, 0, 1024, 1).MulScalar(2 * math.Pi / 8).Sin().Named(Time)

	starts := tenon.Arange(tenon.I32, 0, float64(signal.Size(Time)-255), 128).Named(Frame)
	frames := signal.GatherSlices([]tenon.Axis{Time}, starts.Unsqueeze(-1), 256) // {frame, time=256}
	hann := tenon.Arange(tenon.F32, 0, 256, 1).MulScalar(math.Pi / 256).Sin().PowScalar(2).Named(Time)
	spectrogram := frames.Mul(hann).RFFT(Time).Abs().Rename(Time, Bin) // {frame, bin=129}

	expect(t, spectrogram.Shape(), "{frame=7,bin=129,f32}")
	// Hann's window spreads a tone over three bins.
	want := tenon.FromSlice([]float32{0, 32, 64, 32, 0}).Named(Bin)
	tenontest.Within(t, spectrogram.Index(Frame, -1).Slice(Bin, 30, 35), want, tenontest.Tolerance{Abs: 0.01})
}

func TestAGradientStep(t *testing.T) {
	x, y := tenon.Eye(tenon.F32, 2), tenon.FromSlice([]float32{10, 20})
	step := tenon.Compile(func(w tenon.Tensor) tenon.Tensor {
		_, grad := tenon.Grad(func(w tenon.Tensor) tenon.Tensor { return x.MatMul(w).Sub(y).PowScalar(2).Mean() }, w)
		return w.Sub(grad.MulScalar(0.1))
	})
	tenontest.Close(t, must(step.Call(t.Context(), tenon.Zeros(tenon.F32, 2))), tenon.FromSlice([]float32{1, 2}))
}

func TestQuantising(t *testing.T) {
	ctx, x, w := t.Context(), filled(1, In.Of(32)), filled(0.5, D.Of(3), In.Of(32))
	w = w.Quantize(tenon.Q4_0, In) // blocks along the axis that products sum over
	err := tenon.Eval(ctx, w)      // keeps the blocks, and lets go of the original
	check(err)
	y := x.Dot(w, In)
	tenontest.Close(t, y, filled(16, D.Of(3)))
}

func TestMeasuring(t *testing.T) {
	ctx, f, x := t.Context(), tenon.Compile(tenon.Tensor.Exp), tenon.Wrap(make([]float32, 1<<16))
	e, err := f.Explain(ctx, x) // f is compiled; tenon.Explain(y) is for a lazy tensor
	check(err)
	e, err = e.Measure(ctx) // or model.Measure(ctx, inputs), for an ONNX model
	check(err)
	fmt.Println(e)
	expect(t, e.Kernels[0].Bytes, "524288")
}

func TestCountersAndLabels(t *testing.T) {
	if expvar.Get("tenon") == nil {
		expvar.Publish("tenon", expvar.Func(func() any { return tenon.ReadStats() }))
	}
	var y tenon.Tensor
	var err error
	ctx, model, x := t.Context(), tenon.Compile(tenon.Tensor.Neg), tenon.Scalar(1)
	pprof.Do(ctx, pprof.Labels("route", "embed"), func(ctx context.Context) { y, err = model.Call(ctx, x) })
	check(err)
	if expect(t, y, "-1"); !strings.Contains(expvar.Get("tenon").String(), `"CacheHits":`) {
		t.Errorf("the counters are %v", expvar.Get("tenon"))
	}
}
