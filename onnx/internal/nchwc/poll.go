// Package nchwc tells from a model's weights how many channels ONNX Runtime put in a block, which its files do not
// state. It relies on output channels that differ in magnitude, as training and batch norms make them.
package nchwc

import (
	"math"
	"slices"
)

// A block of channels is one vector of the processor that optimised the model.
const Narrow, Wide = 8, 16

const (
	clearFactor = 3 // by which one spread must exceed the other, and what chance gives, to count as a vote
	leastVotes  = 4
	leastOdds   = 10 // of the votes for a size to those against it
)

// Poll counts the votes for each size of block.
type Poll struct{ narrow, wide int }

// Add takes the weights of a convolution, as they are stored.
func (p *Poll) Add(weights []float32, outputChannels int) {
	for channels := range slices.Chunk(weights, len(weights)/outputChannels*Wide) {
		switch vote(channels) {
		case Narrow:
			p.narrow++
		case Wide:
			p.wide++
		}
	}
}

// Block returns the size that has clearly won, or 0.
func (p *Poll) Block() int {
	switch {
	case p.narrow >= max(leastVotes, leastOdds*p.wide):
		return Narrow
	case p.wide >= max(leastVotes, leastOdds*p.narrow):
		return Wide
	}
	return 0
}

// vote takes the weights of 16 output channels as rows of 8, and returns the size that they show, or 0.
// With wide blocks the even and the odd rows belong to different channels, and with narrow ones the two halves do.
// The other cut divides each channel's own weights.
func vote(channels []float32) int {
	rows := len(channels) / Narrow
	byHalf := spreadAcross(channels, func(row int) int { return 2 * row / rows })
	byParity := spreadAcross(channels, func(row int) int { return row % 2 })
	chance := math.Sqrt(2 / float64(rows)) // about the spread of normal weights that are all alike
	switch {
	case byHalf > clearFactor*max(byParity, chance):
		return Narrow
	case byParity > clearFactor*max(byHalf, chance):
		return Wide
	}
	return 0
}

// spreadAcross measures how unlike the two sides of a cut are, as the deviation between lanes of the logarithm of their
// ratio. What all lanes share is left out, since that comes from the input channels.
func spreadAcross(channels []float32, side func(row int) int) float64 {
	var magnitudes [Narrow][2]float64
	for i, weight := range channels {
		magnitudes[i%Narrow][side(i/Narrow)] += math.Abs(float64(weight))
	}
	var sum, squares float64
	for _, lane := range magnitudes {
		// This is close to the logarithm, and stays finite for a channel of zeros.
		contrast := 2 * (lane[0] - lane[1]) / (lane[0] + lane[1] + math.SmallestNonzeroFloat32)
		sum += contrast
		squares += contrast * contrast
	}
	return math.Sqrt(max(squares-sum*sum/Narrow, 0) / Narrow)
}
