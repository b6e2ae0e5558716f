package conv

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/compile/plan"
	"github.com/tenon-ml/tenon/internal/runtime/run"
)

// A place also stands for the end of the first so many images, rows and pixels.

func (p place) isBefore(end place) bool {
	return p.image < end.image && p.row < end.row && p.pixel < end.pixel
}

func (p place) count() int { return p.image * p.row * p.pixel }

// cut returns as much of p as a run needs.
func (p place) cut(needed []plan.Extent, f *run.Frame) place {
	dims := plan.NeededDims([]int{p.image, p.row, p.pixel}, needed, f.Extents)
	return place{dims[imageAxis], dims[rowAxis], dims[pixelAxis]}
}

func wholeOf(c *plan.Conv) place { return place{c.Images(), c.Down.Outputs, c.Along.Outputs} }

// isCut reports whether a run may leave out some padding.
func isCut(c *plan.Conv) bool {
	return c.Epilogue.Needed != nil || c.NeededSums != nil && slices.Max(c.NeededSums) != 0
}

// forNeeded returns the step that over gives for the pixels that each run writes, and for those whose sums matter.
func forNeeded(c *plan.Conv, over func(written, summed place) run.Step) run.Step {
	whole := wholeOf(c)
	if !isCut(c) {
		return over(whole, whole)
	}
	return func(f *run.Frame) error {
		written := whole.cut(c.Epilogue.Needed, f)
		return over(written, written.cut(c.NeededSums, f))(f)
	}
}

// cyclesFor returns a part of the cycles that the whole step takes.
func cyclesFor(c *plan.Conv, summed place, whole int) int {
	return int(float64(whole) * float64(summed.count()) / float64(wholeOf(c).count()))
}
