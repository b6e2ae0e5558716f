package tenon_test

import (
	"fmt"

	"github.com/tenon-ml/tenon"
)

func ExampleTensor_GroupedMatMul() {
	experts := tenon.FromSlice([]float32{1, 1, 10, 10, 100, 100}, 3, 2, 1) // [experts, in, out]
	tokens := tenon.FromSlice([]float32{1, 2, 3, 4}, 2, 2)
	scores := tenon.FromSlice([]float32{0.7, 0.1, 0.2, 0.1, 0.5, 0.4}, 2, 3)
	_, chosen := scores.TopK(-1, 2, tenon.Descending)
	fmt.Printf("%.0f\n", tokens.GroupedMatMul(experts, chosen).Squeeze(-1))
	// Output:
	// [[  3 300]
	//  [ 70 700]]
}
