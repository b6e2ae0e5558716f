package modeltest

import (
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/lm"
	"github.com/tenon-ml/tenon/tenontest"
)

// CheckLengths reads prompts of 9 to 16 tokens, and compares their logits with those of reading a token
// at a time. It returns how many plans were compiled for the prompts after the first two.
func CheckLengths(t *testing.T, model *lm.Model) (compilations int64) {
	t.Helper()
	const shortest, longest = 9, 16
	singly, atOnce := model.NewSequence(), model.NewSequence()
	defer singly.Release()
	defer atOnce.Release()
	var ids []int32
	for length := 1; length <= longest; length++ {
		ids = append(ids, int32(length*7%model.VocabSize()))
		want, err := singly.Append(t.Context(), ids[length-1])
		check(t, err)
		if length < shortest {
			continue
		}
		atOnce.Truncate(0)
		before := tenon.ReadStats().Compilations
		got, err := atOnce.Append(t.Context(), ids...)
		check(t, err)
		if length > shortest+1 {
			compilations += tenon.ReadStats().Compilations - before
		}
		tenontest.Within(t, got, want, tenontest.Tolerance{Abs: 1e-4, Rel: 1e-4})
	}
	return compilations
}
