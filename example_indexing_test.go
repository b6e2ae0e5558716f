package tenon_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenon-ml/tenon"
)

func ExampleDonate() {
	type step struct{ Cache, Token, Position tenon.Tensor }
	store := tenon.Compile(func(s step) tenon.Tensor { return s.Cache.DynamicUpdate(s.Token, tenon.Axis(0).At(s.Position)) })

	old := tenon.FromSlice([]int{1, 2, 0, 0})
	cache, err := store.Call(context.Background(), step{tenon.Donate(old), tenon.Scalar(7), tenon.Scalar(2)})
	fmt.Println(cache, err, errors.Is(old.Err(), tenon.ErrDonated))
	// Output: [1 2 7 0] <nil> true
}

func ExampleTensor_TakeCoords() {
	grid := tenon.FromSlice([]int{1, 2, 3, 4, 5, 6}, 2, 3)
	fmt.Println(grid.TakeCoords([]tenon.Axis{0, 1}, tenon.FromSlice([]int{0, 2, 1, 0}, 2, 2)))
	// Output: [3 4]
}

func ExampleTensor_GatherSlices() {
	text := tenon.FromSlice([]int{10, 11, 12, 13, 14})
	fmt.Println(text.GatherSlices([]tenon.Axis{0}, tenon.FromSlice([]int{3, 0}, 2, 1), 2))
	// Output:
	// [[13 14]
	//  [10 11]]
}

func ExampleTensor_OneHot() {
	fmt.Println(tenon.FromSlice([]int{2, 0}).OneHot(-1, tenon.Name("class").Of(3), tenon.OneHotOptions{On: tenon.Scalar(1)}))
	// Output:
	// [[0 0 1]
	//  [1 0 0]]
}

func ExampleTensor_Put() {
	x, at, updates := tenon.FromSlice([]int{1, 1, 1}), tenon.FromSlice([]int{2, 0, 2}), tenon.FromSlice([]int{3, 4, 5})
	appendDigit := func(old, update tenon.Tensor) tenon.Tensor { return old.MulScalar(10).Add(update) }
	fmt.Println(x.Put(0, at, updates, tenon.Overwrite))
	fmt.Println(x.Put(0, at, updates, tenon.Tensor.Add))
	fmt.Println(x.Put(0, at, updates, appendDigit))
	// Output:
	// [4 1 5]
	// [5 1 9]
	// [ 14   1 135]
}

func ExampleTensor_ScatterSequence() {
	Batch, Seq := tenon.Name("batch"), tenon.Name("seq")
	ring, update := tenon.Zeros(tenon.I64, 2, 3).Named(Batch, Seq), tenon.FromSlice([]int{1, 2, 3, 4}, 2, 2).Named(Batch, Seq)
	fmt.Println(ring.ScatterSequence(Seq, Batch, tenon.FromSlice([]int{0, 2}), update, tenon.SequenceOptions{Circular: true}))
	// Output:
	// [[1 2 0]
	//  [4 0 3]]
}

func ExampleTensor_MaskedSelect() {
	x := tenon.FromSlice([]int{3, -1, 4, -5})
	fmt.Println(x.MaskedSelect(x.GreaterScalar(0)))
	fmt.Println(x.MaskedSelectPadded(x.GreaterScalar(0), 3))
	// Output:
	// [3 4]
	// [3 4 0] 2
}

func ExampleTensor_Nonzero() {
	fmt.Println(tenon.FromSlice([]int{0, 7, 0, 0, 0, 9}, 2, 3).Nonzero())
	// Output:
	// [[0 1]
	//  [1 2]]
}

func ExampleTensor_Unique() {
	fmt.Println(tenon.FromSlice([]int{7, 3, 7, 7}).Unique())
	// Output: [3 7] [1 0 1 1] [1 3]
}

func ExampleTensor_Sort() {
	x := tenon.FromSlice([]int{3, 1, 3, 2})
	fmt.Println(x.Sort(0, tenon.Ascending), x.ArgSort(0, tenon.Ascending))
	fmt.Println(x.Sort(0, tenon.Descending), x.ArgSort(0, tenon.Descending))
	// Output:
	// [1 2 3 3] [1 3 0 2]
	// [3 3 2 1] [0 2 3 1]
}

func ExampleTensor_TopK() {
	scores := tenon.FromSlice([]int{4, 9, 1, 7})
	fmt.Println(scores.TopK(0, 2, tenon.Descending))
	// Output: [9 7] [1 3]
}

func ExampleTensor_SearchSorted() {
	edges, x := tenon.FromSlice([]int{10, 20, 30}), tenon.FromSlice([]int{5, 20, 35})
	fmt.Println(edges.SearchSorted(0, x, tenon.SearchOptions{}))
	fmt.Println(edges.SearchSorted(0, x, tenon.SearchOptions{Right: true}))
	// Output:
	// [0 1 3]
	// [0 2 3]
}

func ExampleTensor_CumSum() {
	x := tenon.FromSlice([]int{2, 1, 3, 1})
	fmt.Println(x.CumSum(0), x.CumProd(0), x.CumMax(0), x.CumMin(0))
	fmt.Println(x.Reverse(0).CumSum(0).Reverse(0))
	// Output:
	// [2 3 6 7] [2 2 6 6] [2 2 3 3] [2 1 1 1]
	// [7 5 4 1]
}
