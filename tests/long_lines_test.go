package tenon_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

func expectStableOrder[T int64 | uint64 | float64](t *testing.T, name string, draw func() T) {
	for _, length := range []int{1000, 70_001} {
		values, want := make([]T, length), make([]int64, length)
		for i := range values {
			values[i], want[i] = draw(), int64(i)
		}
		// In Descending order NaN comes first, as it does for cmp.Compare, so the negated values give that order.
		order, sign := tenon.Ascending, T(1)
		if _, floats := any(values).([]float64); floats {
			order, sign = tenon.Descending, sign-2
		}
		slices.SortFunc(want, func(a, b int64) int {
			return cmp.Or(cmp.Compare(sign*values[a], sign*values[b]), cmp.Compare(a, b))
		})
		got, err := tenon.Data[int64](tenon.FromSlice(values).ArgSort(0, order))
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s, %d of them: not the stable order; %v", name, length, err)
		}
	}
}

func TestArgSortOfLongKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	expectStableOrder(t, "even", random.Uint64)
	expectStableOrder(t, "equal", func() int64 { return 7 })
	expectStableOrder(t, "few", func() int64 { return random.Int64N(300) - 150 })
	expectStableOrder(t, "of every size", func() int64 { return int64(random.Uint64()) >> random.IntN(64) })
	expectStableOrder(t, "clustered", func() uint64 { return random.Uint64() & 0xC000_00F0_0000_00FF })
	edges := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1)}
	expectStableOrder(t, "floats", func() float64 {
		if i := random.IntN(50); i < len(edges) {
			return edges[i]
		}
		return random.NormFloat64()
	})
}

func TestNonzeroOfLongMasks(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, sizes := range [][]int{{211, 173}, {36_007, 1}, {12_001, 3}, {1, 36_007}, {31, 1, 301, 4}} {
		for _, share := range []float64{0.002, 0.3, 1} {
			mask, want := make([]bool, tenon.NewShape(tenon.Bool, sizes...).Count()), []int{}
			strides := tenon.NewShape(tenon.Bool, sizes...).Strides()
			for i := range mask {
				mask[i] = random.Float64() < share
				for axis := 0; axis < len(sizes) && mask[i]; axis++ {
					want = append(want, i/strides[axis]%sizes[axis])
				}
			}
			got, err := tenon.Data[int](tenon.FromSlice(mask, sizes...).Nonzero())
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%v with %v true: wrong coordinates; %v", sizes, share, err)
			}
		}
	}
}

func TestMaskedSelectOfStoredValuesNeedsNoPlanForItsCount(t *testing.T) {
	const count = 33_003
	for _, dt := range []tenon.DType{tenon.U8, tenon.I16, tenon.F32, tenon.I64, tenon.C128} {
		numbers := make([]uint8, count)
		for i := range numbers {
			numbers[i] = uint8(i * i % 251)
		}
		x := tenon.FromSlice(numbers, 3, tenon.Auto).Cast(dt)
		mustSucceed(t, tenon.Eval(t.Context(), x))
		for _, below := range []uint8{0, 3, 120, 255} {
			mask, want := make([]bool, count), []uint8{}
			for i, number := range numbers {
				if mask[i] = number < below; mask[i] {
					want = append(want, number)
				}
			}
			before := tenon.ReadStats().Compilations
			got := x.MaskedSelect(tenon.FromSlice(mask, 3, tenon.Auto))
			mustSucceed(t, tenon.Eval(t.Context(), got))
			if made := tenon.ReadStats().Compilations - before; made != 0 {
				t.Errorf("%v below %d: made %d plans", dt, below, made)
			}
			tenontest.Equal(t, got, tenon.FromSlice(want).Cast(dt))
		}
	}
}
