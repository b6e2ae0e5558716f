package cumulative_test

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/graphtest"
)

type tensor = tenon.Tensor

func TestRandomLongRunningTotals(t *testing.T) {
	graphtest.AgainstPortable(t, *graphtest.Count/40, func(g *graphtest.Graph) []tensor {
		return graphtest.WithSigns(g.Note(g.Cumulate(g.Note("input", g.Input(g.DType(), g.LongLines()...)))))
	})
}
