package matmul_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
	"github.com/tenon-ml/tenon/tenontest"
)

// A taker picks matrices from a table [matrices, in, out].
type taker func(table, ids tensor) tensor

func take(table, ids tensor) tensor { return table.Take(0, ids) }

// takeByProduct is take without a gather, which no rule for picked weights can match.
func takeByProduct(table, ids tensor) tensor {
	hot := ids.OneHot(-1, tenon.Unnamed.Of(table.Size(0)), tenon.OneHotOptions{}).Cast(table.DType())
	return hot.DotGeneral(table, [][2]tenon.Axis{{-1, 0}}, nil)
}

// A pickedForm multiplies x [tokens, k, in] by the matrices that ids [tokens, k] pick, or some of each.
type pickedForm func(take taker, x, table, ids tensor) tensor

func first(x tensor, axes int) tensor {
	for range axes {
		x = x.Slice(0, 0, 1).Squeeze(0)
	}
	return x
}

func firstChoice(x tensor) tensor { return x.Slice(1, 0, 1).Squeeze(1) }

var pickedForms = []struct {
	name string
	form pickedForm
}{
	{"one index", func(take taker, x, table, ids tensor) tensor { return x.MatMul(take(table, first(ids, 2))) }},
	{"one token", func(take taker, x, table, ids tensor) tensor {
		return first(x, 2).MatMul(take(table, first(ids, 1)))
	}},
	{"each token", func(take taker, x, table, ids tensor) tensor {
		return firstChoice(x).DotGeneral(take(table, ids), [][2]tenon.Axis{{1, 2}}, [][2]tenon.Axis{{0, 0}})
	}},
	{"each choice", func(take taker, x, table, ids tensor) tensor {
		return x.DotGeneral(take(table, ids), [][2]tenon.Axis{{2, 2}}, [][2]tenon.Axis{{0, 0}, {1, 1}})
	}},
	{"each text", func(take taker, x, table, ids tensor) tensor { return x.MatMul(take(table, firstChoice(ids))) }},
	{"summed choices", func(take taker, x, table, ids tensor) tensor {
		return x.DotGeneral(take(table, ids), [][2]tenon.Axis{{1, 1}, {2, 2}}, [][2]tenon.Axis{{0, 0}})
	}},
	{"table first", func(take taker, x, table, ids tensor) tensor {
		return take(table, first(ids, 1)).SwapAxes(1, 2).MatMul(first(x, 2))
	}},
	{"with a bias", func(take taker, x, table, ids tensor) tensor {
		ids = firstChoice(ids)
		return x.MatMul(take(table, ids)).Add(take(table.Slice(1, 0, 1), ids)).Abs().SwapAxes(0, 2)
	}},
	{"mapped", func(take taker, x, table, ids tensor) tensor {
		each := func(in [2]tensor) tensor { return in[0].MatMul(take(table, in[1])) }
		return tenon.Vmap(each, 0)([2]tensor{x, firstChoice(ids)})
	}},
	{"mapped over tables", func(take taker, x, table, ids tensor) tensor {
		each := func(table tensor) tensor { return x.MatMul(take(table, firstChoice(ids))) }
		return tenon.Vmap(each, 0)(tenon.Stack(0, table, table.Reverse(0)))
	}},
}

// pickedProduct returns a random product with picked weights, and sometimes its derivatives.
func pickedProduct(take taker) func(g *graphtest.Graph) []tensor {
	return func(g *graphtest.Graph) []tensor {
		var tokens, k, in, out int
		for tokens == 0 || tokens*k*in*out > 1<<20 {
			tokens, k = graphtest.Pick(g, 1, 1, 2, 3, 7, 20, 70, 300), graphtest.Pick(g, 1, 2, 3, 8)
			in, out = graphtest.Pick(g, 1, 5, 32, 70, 256, 1100), graphtest.Pick(g, 1, 4, 17, 64, 100, 300)
		}
		matrices, way := graphtest.Pick(g, 1, 2, 3, 9), pickedForms[g.IntN(len(pickedForms))]
		dt := graphtest.Pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.F64, tenon.I32)
		stored := dt
		switch dt {
		case tenon.F32:
			stored = graphtest.Pick(g, tenon.F32, tenon.F32, tenon.F16, tenon.BF16)
		case tenon.I32:
			stored = graphtest.Pick(g, tenon.I32, tenon.I8)
		}
		// Compiled, either the ids or the table is a constant.
		ids := g.Dense(tenon.I32, -matrices, matrices, tokens, k)
		table := g.Input(stored, matrices, in, out).Cast(dt)
		x := g.Dense(dt, -1, 2, tokens, k, in)
		quantized := dt == tenon.F32 && g.Chance(3)
		if quantized {
			g.Rounds = true
			table = table.Quantize(graphtest.Pick(g, graphtest.BlockFormats...), 1)
		}
		product := func(at [2]tensor) tensor { return way.form(take, at[0], at[1], ids) }
		at := [2]tensor{x, table}
		y := g.Note(fmt.Sprint(way.name, x.Shape(), table.Shape(), stored, quantized), product(at))
		if dt == tenon.I32 || g.Chance(2) || quantized && way.name == "with a bias" {
			return []tensor{y}
		}
		_, pull := tenon.VJP(product, at)
		grads := pull(g.Dense(dt, -1, 2, y.Shape().Sizes()...))
		_, tangent := tenon.JVP(product, at, at)
		return []tensor{y, grads[0], grads[1], tangent}
	}
}

func TestRandomPickedProducts(t *testing.T) {
	count := *graphtest.Count / 5
	if testing.Short() {
		count /= 10
	}
	portable, _ := engine.Open("portable")
	for seed := *graphtest.FirstSeed; seed < *graphtest.FirstSeed+count && !t.Failed(); seed++ {
		g, want := graphtest.Evaluate(t, portable, seed, pickedProduct(takeByProduct), false)
		for _, backend := range enginetest.Backends(t) {
			enginetest.GuardPages(t, seed%4 != 0, func() {
				_, got := graphtest.Evaluate(t, backend, seed, pickedProduct(take), seed%3 != 0)
				for i := range got {
					if !tenontest.Within(t, got[i], want[i], g.Tolerance()) {
						t.Errorf("%s, -seed %d, result %d of\n%s", backend.Name(), seed, i, strings.Join(g.Log, "\n"))
					}
				}
			})
		}
	}
}

// slicedForms pick by DynamicSlice. Each comes with the same product by a taker.
var slicedForms = map[string][2]pickedForm{
	"a slice": {
		func(_ taker, x, table, ids tensor) tensor {
			return x.MatMul(table.DynamicSlice(tenon.Axis(0).At(first(ids, 2)), 1).Squeeze(0))
		},
		pickedForms[0].form,
	},
	"neighbours": {
		func(_ taker, x, table, ids tensor) tensor {
			return first(x, 2).MatMul(table.DynamicSlice(tenon.Axis(0).At(first(ids, 2)), 2))
		},
		func(take taker, x, table, ids tensor) tensor {
			return first(x, 2).MatMul(take(table, first(ids, 2).Add(tenon.FromSlice([]int32{0, 1}))))
		},
	},
	"a layer and then experts": {
		func(_ taker, x, table, ids tensor) tensor {
			layers := table.Reshape(-1, 4, table.Size(1), table.Size(2))
			layer := layers.DynamicSlice(tenon.Axis(0).At(first(ids, 2).AddScalar(-2)), 1).Squeeze(0)
			return x.GroupedMatMul(layer, ids)
		},
		func(take taker, x, table, ids tensor) tensor {
			return pickedForms[3].form(take, x, table, ids.Add(first(ids, 2).AddScalar(-2).MulScalar(4)))
		},
	},
}

// endToEnd picks from a table that is stored as [matrices × out, in].
func endToEnd(x, table, id tensor, out int) tensor {
	return x.MatMul(table.DynamicSlice(tenon.Axis(0).At(id.MulScalar(float64(out))), out).Permute())
}

// expectPackedOnce compiles a product, and checks that it reads its table only in the form that was packed beforehand.
func expectPackedOnce(t *testing.T, product func(x, ids tensor) tensor, x, ids, want tensor, matrix int) {
	t.Helper()
	f := tenon.Compile(func(in [2]tensor) tensor { return product(in[0], in[1]) })
	got, err := f.Call(t.Context(), [2]tensor{x, ids})
	if err != nil {
		t.Fatal(err)
	}
	tenontest.Within(t, got, want, tenontest.Tolerance{Abs: 1e-3})
	if backend, _ := engine.Current(); !backend.Machine().Generates() {
		return
	}
	plan, err := f.Explain(t.Context(), [2]tensor{x, ids})
	packed := func(k tenon.Kernel) bool { return strings.Contains(k.Method, "B packed once") }
	if err != nil || !slices.ContainsFunc(plan.Kernels, packed) || plan.ArenaBytes >= matrix/2 {
		t.Errorf("the table is packed or copied in each call (%v):\n%v", err, plan)
	}
}

func TestPickedWeightsArePackedOnce(t *testing.T) {
	const matrices, in, out = 8, 256, 72
	g := graphtest.New(1)
	forms := map[string][2]pickedForm{}
	for _, way := range pickedForms {
		forms[way.name] = [2]pickedForm{way.form, way.form}
	}
	delete(forms, "with a bias")        // which reads the table as it is
	delete(forms, "mapped over tables") // which makes new ones
	for name, pair := range slicedForms {
		forms[name] = pair
	}
	inOut, outIn := g.Dense(tenon.F32, -3, 4, matrices, in, out), g.Dense(tenon.F32, -3, 4, matrices, out, in)
	tables := map[string]tensor{
		"f32": inOut, "f32 transposed": outIn.SwapAxes(1, 2), "f16": inOut.Cast(tenon.F16),
		"bf16 transposed":   g.Dense(tenon.BF16, -3, 4, matrices, out, in).SwapAxes(1, 2),
		"q4_0 along axis 1": inOut.Quantize(tenon.Q4_0, 1),
	}
	for _, format := range graphtest.BlockFormats {
		tables[format.String()] = outIn.Quantize(format, 2).SwapAxes(1, 2)
	}
	ids := tenon.FromSlice([]int32{3, 0, 1, 3}, 2, 2)
	for kind, table := range tables {
		x := g.Dense(table.DType(), -1, 2, 2, 2, in)
		for name, pair := range forms {
			t.Run(kind+"/"+name, func(t *testing.T) {
				want := pair[1](takeByProduct, x, table, ids)
				enginetest.EachBackend(t, func(t *testing.T) {
					product := func(x, ids tensor) tensor { return pair[0](take, x, table, ids) }
					expectPackedOnce(t, product, x, ids, want, in*out)
				})
			})
		}
	}
}

func TestMatricesEndToEndArePackedOnce(t *testing.T) {
	const matrices, in, out = 5, 256, 72
	g := graphtest.New(2)
	x, floats := g.Dense(tenon.F32, -1, 2, 3, in), g.Dense(tenon.F32, -3, 4, matrices*out, in)
	for _, table := range []tensor{floats, floats.Quantize(tenon.Q4_0, 1)} {
		want := x.MatMul(table.AddScalar(0).Slice(0, 3*out, 4*out).Permute())
		enginetest.EachBackend(t, func(t *testing.T) {
			product := func(x, id tensor) tensor { return endToEnd(x, table, id, out) }
			for _, id := range []int32{3, -2} {
				expectPackedOnce(t, product, x, tenon.FromSlice([]int32{id}).Squeeze(0), want, in*out)
			}
		})
	}
}

func TestPrecisionRoundsATableOnce(t *testing.T) {
	const matrices, in, out = 5, 128, 72
	g := graphtest.New(4)
	ids := tenon.FromSlice([]int32{3, 0, 1, 3}, 2, 2)
	tables := []tensor{
		g.Dense(tenon.F32, -1, 2, matrices, in, out), g.Dense(tenon.BF16, -1, 2, matrices, out, in).SwapAxes(1, 2),
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, table := range tables {
			x := g.Dense(table.DType(), -1, 2, 2, 2, in)
			product := func(ids tensor) tensor { return x.GroupedMatMul(table, ids) }
			f := tenon.Compile(product, tenon.Precision(tenon.I8))
			got, err := f.Call(t.Context(), ids)
			if err != nil {
				t.Fatal(err)
			}
			want := pickedForms[3].form(takeByProduct, x, table, ids)
			tenontest.Within(t, got, want, tenontest.Tolerance{Rel: 0.02, Abs: 0.01})
			backend, _ := engine.Current()
			plan, err := f.Explain(t.Context(), ids)
			if backend.Machine().Generates() && !strings.Contains(plan.String(), "grouped quantised gemm") {
				t.Errorf("the table is not rounded (%v):\n%v", err, plan)
			}
		}
	})
}

// Neither a product nor its gradients may hold a matrix for each row, or copy a table that is an argument.
func TestGroupedProductsNeedLittleMemory(t *testing.T) {
	const tokens, k, matrices, in, out = 256, 2, 4, 128, 128
	const tableBytes = 4 * matrices * in * out
	g := graphtest.New(3)
	x, ids := g.Dense(tenon.F32, -1, 2, tokens, in), g.Dense(tenon.I32, 0, matrices, tokens, k)
	floats := g.Dense(tenon.F32, -3, 4, matrices, in, out)
	tables := []tensor{floats, floats.SwapAxes(1, 2), floats.Quantize(tenon.Q8_0, 1), floats.Cast(tenon.BF16)}
	enginetest.EachBackend(t, func(t *testing.T) {
		backend, _ := engine.Current()
		for _, table := range tables {
			at := [2]tensor{x.Cast(table.DType()), table}
			if err := tenon.Eval(t.Context(), at[0], tables[2:]); err != nil {
				t.Fatal(err)
			}
			product := func(at [2]tensor) tensor { return at[0].GroupedMatMul(at[1], ids) }
			_, grads := tenon.Grad(func(at [2]tensor) tensor { return product(at).Abs().Sum() }, at)
			limits := map[int]any{tableBytes / 16: product(at), 16 * tableBytes: grads}
			if !backend.Machine().Generates() { // portable fuses nothing, and copies the matrices for the gradient
				limits = map[int]any{2 * tableBytes: product(at)}
			}
			for most, results := range limits {
				if plan, err := tenon.Explain(results); err != nil || plan.ArenaBytes > most {
					t.Errorf("%v: more than %d bytes (%v):\n%v", table.Shape(), most, err, plan)
				}
			}
		}
	})
}

func BenchmarkPickedProduct(b *testing.B) {
	const matrices, k, in, out = 32, 4, 1024, 512
	g := graphtest.New(1)
	floats := g.Dense(tenon.F32, -9, 10, matrices, in, out)
	for name, table := range map[string]tensor{"f32": floats, "q4_0": floats.Quantize(tenon.Q4_0, 1)} {
		for _, tokens := range []int{1, 8, 512} {
			x, flops := g.Dense(tenon.F32, -9, 10, tokens, in), 2*float64(tokens*k*in*out)
			b.Run(fmt.Sprint(name, "/", tokens, "/picked"), func(b *testing.B) {
				ids := tenon.Iota(tenon.NewShape(tenon.I32, tokens*k), 0).Reshape(tokens, k)
				ids = ids.Mod(ids.Const(matrices))
				if err := tenon.Eval(b.Context(), ids); err != nil {
					b.Fatal(err)
				}
				graphtest.TimeCalls(b, func(ids tensor) tensor { return x.GroupedMatMul(table, ids) }, ids, flops)
			})
			b.Run(fmt.Sprint(name, "/", tokens, "/gradient"), func(b *testing.B) {
				ids := g.Dense(tenon.I32, 0, matrices, tokens, k)
				graphtest.TimeCalls(b, func(table tensor) tensor {
					loss := func(at [2]tensor) tensor { return at[0].GroupedMatMul(at[1], ids).Abs().Sum() }
					_, grads := tenon.Grad(loss, [2]tensor{x, table})
					return grads[1].Sum().Add(grads[0].Sum())
				}, table, 3*flops)
			})
			b.Run(fmt.Sprint(name, "/", tokens, "/fixed"), func(b *testing.B) {
				used := min(tokens*k, matrices)
				rows := g.Dense(tenon.F32, -9, 10, used, tokens*k/used, in)
				graphtest.TimeCalls(b, func(x tensor) tensor { return x.MatMul(table.Slice(0, 0, used)) }, rows, flops)
			})
		}
	}
}
