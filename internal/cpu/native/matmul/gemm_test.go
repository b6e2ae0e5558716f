package matmul_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

type tensor = tenon.Tensor

func TestRandomProducts(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/5, func(g *graphtest.Graph) []tensor {
		sizes := g.SizesWithin(graphtest.Pick(g, 1<<16, 1<<19, 1<<22), 3)
		dt := graphtest.Pick(g, tenon.F32, tenon.F32, tenon.F32, tenon.F64)
		batch := graphtest.Pick(g, nil, nil, []int{2}, []int{2, 1})
		operand := func(rows, columns int) tensor {
			stored := graphtest.Pick(g, dt, dt, dt, tenon.BF16, tenon.F16, tenon.F8E4M3FN)
			return g.Note("operand", g.Input(stored, append(graphtest.Pick(g, nil, batch), rows, columns)...)).Cast(dt)
		}
		y := operand(sizes[0], sizes[1]).MatMul(operand(sizes[1], sizes[2]))
		g.Made = append(g.Made, y)
		for range g.IntN(3) {
			_, y = graphtest.Pick(g, g.Binary, g.Binary, g.Unary, g.Choose, g.Cast, g.View)(y)
		}
		return []tensor{y}
	})
}

// Such products have their operands exchanged, or their depth split.
func TestRandomProductsOfLongDepthOrFewRows(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/100, func(g *graphtest.Graph) []tensor {
		rows := graphtest.Pick(g, 2, 17, 64)
		depth := graphtest.Pick(g, 256, 1024, 1031, 1300)
		columns := graphtest.Pick(g, 3, 70, 130)
		a := graphtest.Pick(g, g.Input(tenon.F32, rows, depth), g.Input(tenon.F32, depth, rows).Permute())
		b := graphtest.Pick(g, g.Input(tenon.F32, depth, columns), g.Input(tenon.F32, columns, depth).Permute())
		return []tensor{g.Note("product", a.MatMul(b)).Add(g.Input(tenon.F32, columns))}
	})
}
