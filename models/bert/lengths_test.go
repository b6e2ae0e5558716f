package bert_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/compile/engine"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestANewLengthCompilesNothing(t *testing.T) {
	for name, others := range map[string][]string{"alone": nil, "packed": {"fox", ""}} {
		t.Run(name, func(t *testing.T) {
			const shortest, longest = 15, 25 // words, for 17 to 32 tokens in all
			model := load(t, modelFolder(t, "every-pooling"))
			for words := shortest; words <= longest; words++ {
				texts := append([]string{strings.Repeat("fox ", words)}, others...)
				before := tenon.ReadStats().Compilations
				got := must(model.Embed(t.Context(), texts))
				compiled := tenon.ReadStats().Compilations - before
				if compiled > 0 && words > shortest+1 && engine.ServesManySizes() {
					t.Errorf("%d words compiled %d plans", words, compiled)
				}
				exact := model.Apply(nil, must(model.Tokenize(t.Context(), texts)), nil).Vectors
				checkClose(t, got, rows(exact), tolerance)
			}
		})
	}
}

func TestFineTuningLeavesSizesFree(t *testing.T) {
	model := load(t, "testdata/base")
	gradient := func(in bert.Input) tenon.Tensor {
		const name = "embeddings.position_embeddings.weight"
		_, g := tenon.Grad(func(w tenon.Tensor) tenon.Tensor {
			rng := tenon.NewRNG(1)
			return model.Apply(weights{name: w}, in, &rng).Vectors.Sin().Mean()
		}, model.Weights()[name])
		return g
	}
	for _, withLengths := range []bool{true, false} {
		traces := 0
		shared := tenon.Compile(func(in bert.Input) tenon.Tensor { traces++; return gradient(in) })
		for _, size := range [][2]int{{2, 5}, {3, 8}, {4, 11}, {5, 17}} {
			texts := append(slices.Repeat([]string{"fox"}, size[0]-1), strings.Repeat("fox ", size[1]))
			in := must(model.Tokenize(t.Context(), texts))
			if !withLengths {
				in.Lengths = tenon.Tensor{}
			}
			tenontest.Close(t, must(shared.Call(t.Context(), in)), gradient(in))
		}
		if traces != 2 && engine.ServesManySizes() {
			t.Errorf("traced %d times", traces)
		}
	}
}
