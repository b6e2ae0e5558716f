package symbolic

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// program does the same random arithmetic on sizes for a seed, and returns every result and answer.
func program(seed uint64, sizes []Size) (results []Size, answers []bool) {
	random := rand.New(rand.NewPCG(seed, 1))
	results = slices.Clone(sizes)
	pick := func() Size {
		if random.IntN(3) == 0 {
			return Of(random.IntN(13) - 3)
		}
		return results[random.IntN(len(results))]
	}
	for range 8 {
		a, b := pick(), pick()
		switch random.IntN(8) {
		case 0:
			results = append(results, a.Add(b))
		case 1:
			results = append(results, a.Sub(b))
		case 2:
			results = append(results, a.Mul(b))
		case 3, 4:
			results = append(results, a.Div(Of(random.IntN(6)+1)))
		case 5:
			if b.Equal(Of(0)) {
				b = Of(-2)
			}
			results = append(results, a.Div(b))
		case 6:
			answers = append(answers, a.Less(b))
		default:
			answers = append(answers, a.Equal(b))
		}
	}
	return results, answers
}

func TestFormulasHoldWhereverTheGuardsDo(t *testing.T) {
	served := 0
	for seed := range uint64(3000) {
		table, variables := NewTable([]string{"a", "b"}, []int{int(seed%7) + Least, int(seed%5) + Least})
		results, answers := program(seed, variables)
		guards := table.Close()
		for point := range 100 {
			values := []int{point/10 + Least, point%10 + Least}
			if !Hold(guards, values) {
				continue
			}
			served++
			want, wantAnswers := program(seed, Constants(values))
			if !slices.Equal(answers, wantAnswers) {
				t.Fatalf("seed %d at %v: the answers differ, under %v", seed, values, guards)
			}
			for i, size := range results {
				if got := size.Resolved().At(values); got != want[i].Value || size.At(values) != got {
					t.Fatalf("seed %d at %v: %v is %d, not %v", seed, values, size, got, want[i])
				}
			}
			if bounds := table.Bounds(values, []int{16, 16}); !Hold(guards, bounds) {
				t.Fatalf("seed %d at %v: the bounds %v fail %v", seed, values, bounds, guards)
			}
		}
	}
	if served < 100_000 {
		t.Errorf("the guards passed only %d times", served)
	}
}

func TestEqualFormulasNeedNoGuard(t *testing.T) {
	table, variables := NewTable([]string{"batch", "width"}, []int{3, 40})
	batch, width := variables[0], variables[1]
	halved := func(s Size) Size { return s.Plus(-1).Div(Of(2)).Plus(1) }
	pairs := [][2]Size{
		{halved(halved(width)), width.Plus(3).Div(Of(4))},
		{batch.Mul(width.Plus(1)).Times(6).Div(width.Plus(1).Times(2)), batch.Times(3)},
		{width.Times(4).Plus(2).Div(Of(8)), width.Div(Of(2))},
	}
	for _, pair := range pairs {
		if pair[0] != pair[1] {
			t.Errorf("%v is not %v", pair[0], pair[1])
		}
	}
	if width.Less(Of(1)) || width.Equal(Of(-1)) || len(table.Close()) > 0 {
		t.Errorf("got the guards %v", table.Close())
	}
}

func TestBoundsKeepToTheGuards(t *testing.T) {
	table, variables := NewTable([]string{"past", "all"}, []int{21, 22})
	past, all := variables[0], variables[1]
	if !all.Equal(past.Plus(1)) || !all.AtMost(Of(30)) || past.Mod(4).Int() != 1 {
		t.Fatal("a comparison is wrong")
	}
	table.Close()
	if got := table.Bounds([]int{21, 22}, []int{32, 32}); !slices.Equal(got, []int{29, 30}) {
		t.Errorf("got %v", got)
	}
}
