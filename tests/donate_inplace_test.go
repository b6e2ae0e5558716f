package tenon_test

import (
	"errors"
	"path"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

type decoding struct{ Keys, Values, Token, Position tenon.Tensor }

func decode(s decoding) decoding {
	s.Keys = s.Keys.DynamicUpdate(s.Token.Rename(seq, key), key.At(s.Position))
	s.Values = s.Values.DynamicUpdate(s.Token.Rename(seq, key).Neg(), key.At(s.Position))
	s.Token = tenon.Attention(s.Token, s.Keys, s.Values, seq, key, feature, tenon.AttentionOptions{Causal: true, QueryStart: s.Position})
	s.Position = s.Position.AddScalar(1)
	return s
}

type training struct{ Hidden, Out, Moment tenon.Tensor }

// train has each new value read old ones that another replaces.
func train(s training) training {
	x := waves(tenon.Unnamed.Of(3), tenon.Unnamed.Of(s.Hidden.Size(0)))
	activations := x.MatMul(s.Hidden)
	misses := activations.MatMul(s.Out).Tanh()
	moment := s.Moment.MulScalar(0.5).Add(x.Permute().MatMul(misses.MatMul(s.Out.Permute()))).Add(s.Hidden.MulScalar(0.125))
	return training{Hidden: s.Hidden.Sub(moment), Out: s.Out.Sub(activations.Permute().MatMul(misses)), Moment: moment}
}

func waves(dims ...tenon.Dim) tenon.Tensor { return counting(dims...).Sin().MulScalar(0.125) }

// expectInPlace runs f on its own results, and wants the same values with Donate, within a memory limit.
func expectInPlace[T any](t *testing.T, f func(T) T, start func() T, limit int) {
	t.Helper()
	plain, donating := tenon.Compile(f), tenon.Compile(f, tenon.MemoryLimit(limit))
	want, got := start(), mustCall(t, plain, start())
	want = mustCall(t, plain, want)
	for range 3 {
		want, got = mustCall(t, plain, want), mustCall(t, donating, tenon.Donate(got))
	}
	wanted, _ := tenon.Leaves(want)
	leaves, _ := tenon.Leaves(got)
	for i, leaf := range leaves {
		a, errA := tenon.Bytes(leaf.Tensor)
		b, errB := tenon.Bytes(wanted[i].Tensor)
		if mustSucceed(t, errors.Join(errA, errB)); !slices.Equal(a, b) {
			t.Errorf("%s differs when donated", leaf.Path)
		}
	}
}

func TestDonatedStateIsUpdatedInPlace(t *testing.T) {
	const size, bytes = 256, 4 * 256 * 256
	square := func() tenon.Tensor { return waves(tenon.Unnamed.Of(size), tenon.Unnamed.Of(size)) }
	row := func(i int) tenon.Offset { return tenon.Axis(0).At(tenon.Scalar(i)) }
	enginetest.EachBackend(t, func(t *testing.T) {
		expectInPlace(t, decode, func() decoding {
			cache := tenon.Zeros(tenon.F32, 2, 512, 64).Named(head, key, feature)
			return decoding{cache, cache, waves(head.Of(2), seq.Of(1), feature.Of(64)), tenon.Scalar(0)}
		}, bytes/8)
		limit := bytes / 8
		if path.Base(t.Name()) == "portable" {
			limit = 6 * bytes // nothing fuses there
		}
		expectInPlace(t, train, func() training { return training{square(), square(), square()} }, limit)
		for _, f := range []func(tenon.Tensor) tenon.Tensor{
			func(x tenon.Tensor) tenon.Tensor { return x },
			func(x tenon.Tensor) tenon.Tensor { return x.DynamicUpdate(x.Slice(0, 0, 2), row(1)) },
			func(x tenon.Tensor) tenon.Tensor {
				return x.Reshape(-1).DynamicUpdate(vector(7), row(3)).Reshape(size, size)
			},
			func(x tenon.Tensor) tenon.Tensor {
				for i := range 4 {
					x = x.Scatter(0, tenon.FromSlice([]int{i, 9}), x.Sum(0), tenon.Tensor.Add)
				}
				return x
			},
		} {
			expectInPlace(t, f, square, bytes/8)
		}
	})
}

func TestDonatedStateIsNotOverwrittenWhileItIsRead(t *testing.T) {
	type pair = [2]tenon.Tensor
	square := func() tenon.Tensor { return waves(tenon.Unnamed.Of(200), tenon.Unnamed.Of(200)) }
	start := func() pair { return pair{square(), square().Cos()} }
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, f := range []func(a, b tenon.Tensor) pair{
			func(a, b tenon.Tensor) pair { return pair{b, a} },
			func(a, _ tenon.Tensor) pair { return pair{a, a} },
			func(a, b tenon.Tensor) pair { return pair{a.Add(b), a.Sub(b)} },
			func(a, b tenon.Tensor) pair { return pair{a.Add(a.Permute()), b.Sub(b.Slice(0, 0, 1))} },
			func(a, b tenon.Tensor) pair { return pair{a.Softmax(1), b.Softmax(0)} },
			func(a, b tenon.Tensor) pair { return pair{a.Sub(a.MatMul(a).Tanh()), b.Add(a.MatMul(a.Permute()))} },
			func(a, b tenon.Tensor) pair { return pair{a.Neg(), b.Add(a.Neg().Sort(1, tenon.Ascending)).Mul(a)} },
			func(a, b tenon.Tensor) pair {
				return pair{a.DynamicUpdate(b.Slice(0, 0, 3)), a.DynamicUpdate(b.Slice(1, 0, 3))}
			},
			func(a, b tenon.Tensor) pair {
				return pair{tenon.Concat(0, a.Slice(0, 1, 200), b.Slice(0, 0, 1)), b.Roll(1, 1)}
			},
			func(a, b tenon.Tensor) pair {
				return pair{tenon.Concat(0, a.Slice(0, 0, 100).Neg(), a.Slice(0, 0, 100)), b}
			},
		} {
			expectInPlace(t, func(p pair) pair { return f(p[0], p[1]) }, start, 1<<30)
		}
	})
}

// Products are tiled in several ways by their shape, and none may put its sums where the old values still are.
func TestAProductIsAddedToDonatedValuesOfAnyShape(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for _, rows := range []int{1, 2, 5, 70} {
			for _, columns := range []int{1, 3, 150} {
				matrix := func(m, n int) tenon.Tensor { return waves(tenon.Unnamed.Of(m), tenon.Unnamed.Of(n)) }
				start := func() [3]tenon.Tensor {
					return [3]tenon.Tensor{matrix(rows, columns), matrix(rows, 40), matrix(columns, 40)}
				}
				expectInPlace(t, func(in [3]tenon.Tensor) [3]tenon.Tensor {
					in[0] = in[0].Sub(in[1].MatMul(in[2].Permute()))
					return in
				}, start, 1<<30)
				expectInPlace(t, func(in [3]tenon.Tensor) [3]tenon.Tensor {
					in[0] = in[0].Sub(in[1].MatMul(matrix(40, columns)))
					return in
				}, start, 1<<30)
			}
		}
	})
}

func TestADonatedWindowSlides(t *testing.T) {
	slide := tenon.Compile(func(in [2]tenon.Tensor) tenon.Tensor { return tenon.Concat(0, in[0].Slice(0, 1, in[0].Size(0)), in[1]) })
	for _, size := range []int{3, 300_000} {
		window := tenon.Zeros(tenon.F32, size)
		for next := range 4 {
			window = mustCall(t, slide, [2]tenon.Tensor{tenon.Donate(window), vector(float32(next + 1))})
		}
		expectValues(t, window.Slice(0, size-3, size), 2, 3, 4)
	}
}
