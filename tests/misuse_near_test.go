package tenon_test

import (
	"image"
	"reflect"
	"slices"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
)

// validCalls lists a function and its arguments for the operations that random arguments seldom suit.
func validCalls() map[string][]any {
	type T = tenon.Tensor
	x, window, add := upTo("2 4 6"), []int{2, 3}, tenon.Combine(T.Add)
	coords, axes, pair := listOf(0, 1, 1, 2).Reshape(2, 2), []tenon.Axis{0, 1}, listOf(1, 2)
	first, second, last := tenon.Axis(0), tenon.Axis(1), tenon.Axis(-1)
	return map[string][]any{
		"Conv":            {T.Conv, x, upTo("2 2 1 3"), tenon.ConvOptions{}},
		"MaxPool":         {T.MaxPool, x, window, tenon.PoolOptions{}},
		"ArgMaxPool":      {T.ArgMaxPool, x, window, tenon.PoolOptions{}},
		"AvgPool":         {T.AvgPool, x, window, tenon.PoolOptions{Ceil: true}},
		"ReduceWindow":    {T.ReduceWindow, x, window, add, tenon.PoolOptions{}},
		"Reduce":          {T.Reduce, x, tenon.Combine(tenon.Overwrite), axes},
		"Rope":            {T.Rope, x, last, listOf(0, 1, 2, 3), tenon.RopeOptions{}},
		"Einsum":          {tenon.Einsum, "...j,...j", []T{x, x}},
		"DotGeneral":      {T.DotGeneral, x, x, [][2]tenon.Axis{{2, 2}}, [][2]tenon.Axis{{0, 0}}},
		"SplitAxis":       {T.SplitAxis, x, last, dimsOf("2 -1")},
		"FromImage":       {tenon.FromImage, image.NewGray(image.Rect(0, 0, 2, 3)), tenon.ImageOptions{}},
		"TakeCoords":      {T.TakeCoords, x, axes, coords},
		"GatherND":        {T.GatherND, x, 1, coords},
		"GatherSlices":    {T.GatherSlices, x, axes, coords, []int{1, 2}},
		"Scatter":         {T.Scatter, x, second, pair, upTo("2 2 6"), add},
		"ScatterFresh":    {T.ScatterFresh, x, second, pair, upTo("2 2 6"), add},
		"ScatterND":       {T.ScatterND, x, 0, coords, upTo("2 6"), add},
		"ScatterSlices":   {T.ScatterSlices, x, axes, coords, upTo("2 1 2 6"), add},
		"ReverseSequence": {T.ReverseSequence, x, second, first, pair},
		"ScatterSequence": {T.ScatterSequence, x, second, first, pair, upTo("2 2 6"), tenon.SequenceOptions{}},
	}
}

// With every argument valid but one, a call gets past the first checks to those that lie deeper.
func TestOneOddArgumentIsAnErrorAndNeverAPanic(t *testing.T) {
	enginetest.EachBackend(t, func(t *testing.T) {
		for name, valid := range validCalls() {
			f := reflect.ValueOf(valid[0])
			m := &misuse{t: t, name: name, oddArguments: newOddArguments(uint64(len(name)))}
			m.f = reflect.MakeFunc(f.Type(), func(odd []reflect.Value) []reflect.Value {
				kept := min(m.IntN(len(odd)+1), len(odd)-1) // the last, often the options, most of all
				if m.rarely() {
					kept = -1 // which shows that the listed call is valid
				}
				args := slices.Clone(odd)
				for i := range args {
					if i != kept {
						args[i] = reflect.ValueOf(valid[i+1])
					}
				}
				if m.args = slices.Clone(args); f.Type().IsVariadic() {
					return f.CallSlice(args)
				}
				return f.Call(args)
			})
			for i := 0; i < *misuseCalls && !m.failed; i++ {
				m.call()
			}
			if m.evaluated == 0 {
				t.Errorf("no call of %s got as far as values", name)
			}
		}
	})
}
