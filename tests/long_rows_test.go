package tenon_test

import (
	"math"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/enginetest"
	"github.com/tenon-ml/tenon/tenontest"
)

// Many rows as long as a vocabulary are each reduced by one kernel. Equal terms are the worst for a long sum.
func TestRowsAsLongAsAVocabulary(t *testing.T) {
	const rows, length = 32, 70_001
	values := make([]float32, rows*length)
	for i := range values {
		values[i] = 0.1
	}
	values[length+9000], values[3*length-1], values[3*length] = float32(math.NaN()), 7, float32(math.Inf(-1))
	sums, peaks, logs := make([]float32, rows), make([]float32, rows), make([]float32, rows)
	for row := range rows {
		var sum, total float64
		peak := math.Inf(-1)
		for _, v := range values[row*length:][:length] {
			sum, total, peak = sum+float64(v), total+math.Exp(float64(v)), max(peak, float64(v))
		}
		sums[row], peaks[row], logs[row] = float32(sum), float32(peak), float32(0.1-math.Log(total))
	}
	enginetest.EachBackend(t, func(t *testing.T) {
		x, near := tenon.Wrap(values, rows, length), tenontest.Tolerance{Rel: 5e-6}
		tenontest.Within(t, x.Sum(1), tenon.Wrap(sums), near)
		tenontest.Within(t, x.Max(1), tenon.Wrap(peaks), tenontest.Tolerance{})
		tenontest.Within(t, x.LogSoftmax(1).Slice(1, 5, 6).Flatten(), tenon.Wrap(logs), near)
	})
}
