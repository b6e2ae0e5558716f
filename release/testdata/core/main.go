// Command core imports only package tenon, and uses its compiler, gradients and printing.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/tenon-ml/tenon"
)

func main() {
	gradient := tenon.Compile(func(x tenon.Tensor) tenon.Tensor {
		_, g := tenon.Grad(func(x tenon.Tensor) tenon.Tensor { return x.MatMul(x).Sum() }, x)
		return g.Cast(tenon.I32)
	})
	g, err := gradient.Call(context.Background(), tenon.FromSlice([]float32{1, 2, 3, 4}, 2, 2))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tenon.Data[int32](g))
	log.Print(g)
}
