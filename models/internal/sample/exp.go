package sample

import "math"

const (
	expSteps   = 32 // rows of the table for each unit
	negligible = 56 // exp(-56) is too small to be drawn, even when a whole vocabulary has it
)

var expTable = func() (table [negligible * expSteps]float64) {
	for i := range table {
		table[i] = math.Exp(-float64(i) / expSteps)
	}
	return table
}()

// exp is for x <= 0. It is as accurate as a float32, and several times as fast as [math.Exp].
func exp(x float64) float64 {
	if x <= -negligible {
		return 0
	}
	row := int(x * -expSteps)
	rest := x + float64(row)/expSteps
	return expTable[row] * (1 + rest*(1+rest*(0.5+rest*(1.0/6))))
}

// LogSumExp returns what log-softmax subtracts from the logits.
func LogSumExp(logits []float32) (float64, error) {
	best, err := argMax(logits)
	if err != nil {
		return 0, err
	}
	largest, sum := float64(logits[best]), 0.0
	for _, logit := range logits {
		sum += exp(float64(logit) - largest)
	}
	return largest + math.Log(sum), nil
}
