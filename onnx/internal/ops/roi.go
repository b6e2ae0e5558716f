package ops

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// binTaps cuts a stretch of an axis into bins, and interpolates evenly spaced samples in each.
func (e *evaluation) binTaps(start, length float64, bins, samples, size int) *tapTable {
	width := length / float64(bins)
	if samples <= 0 {
		samples = max(int(math.Ceil(width)), 1)
	}
	table := e.newTapTable(bins, 2*samples)
	for i := range bins * samples {
		at, present := start+(float64(i)+0.5)*width/float64(samples), 1.0
		if at < -1 || at > float64(size) {
			present = 0
		}
		below, fraction := math.Modf(min(max(at, 0), float64(size-1)))
		table.add(int(below), size, present*(1-fraction))
		table.add(int(below)+1, size, present*fraction)
	}
	return table
}

func roiAlign(a *attributes) function {
	height, width := a.count("output_height", 1), a.count("output_width", 1)
	samples := a.int("sampling_ratio", 0)
	scale := a.float("spatial_scale", 1)
	average := a.choice("mode", "avg", "max") == "avg"
	shift, leastLength := 0.0, 1.0
	if a.opset >= 16 && a.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel") == "half_pixel" {
		shift, leastLength = 0.5, math.Inf(-1)
	}
	return func(c *call) tensor {
		x, s := c.ranked(0, 4, 4)
		images := c.int64s(c.value(2))
		c.runIfMany(len(images))
		corners := c.readFloats(c.in(1).Reshape(len(images), 4))
		regions := joiner{evaluation: c.evaluation}
		regions.add(tenon.Zeros(x.DType(), 0, s[1], height, width))
		for i, image := range images {
			taps := func(from, to float64, bins, size int) *tapTable {
				return c.binTaps(from*scale-shift, max((to-from)*scale, leastLength), bins, samples, size)
			}
			corner := corners[4*i:]
			rows, columns := taps(corner[1], corner[3], height, s[2]), taps(corner[0], corner[2], width, s[3])
			terms := rows.weighted(columns.weighted(x.Index(0, wrapped(image, s[0])), 2), 1)
			region := terms.Max(2, 4)
			if average {
				region = terms.Sum(2, 4).DivScalar(float64(rows.taps * columns.taps / 4))
			}
			regions.add(region.Unsqueeze(0))
		}
		return regions.joined()
	}
}

// maxRoiPool gives 0 for a bin that lies outside the image.
func maxRoiPool(a *attributes) function {
	bins := perAxis("pooled_shape", a.require("pooled_shape").ints("pooled_shape"), 2, 0)
	scale := a.float("spatial_scale", 1)
	if min(bins[0], bins[1]) < 1 {
		fail("pooled_shape is %v, but must be positive", bins)
	}
	return func(c *call) tensor {
		x, regions := c.ofRank(0, 4, 4), c.ofRank(1, 2, 2).Cast(tenon.F32)
		lowest := x.Const(math.Inf(-1))
		_, pooled := tenon.Scan(func(_ struct{}, region tensor) (struct{}, tensor) {
			y := x.Take(0, region.Index(0, 0).Cast(tenon.I64))
			corners := region.Slice(0, 1, 5).MulScalar(scale).RoundAway()
			rows := inBins(corners.Index(0, 1), corners.Index(0, 3), bins[0], x.SymbolicSize(2))
			columns := inBins(corners.Index(0, 0), corners.Index(0, 2), bins[1], x.SymbolicSize(3))
			y = tenon.Where(rows.Unsqueeze(-1), y.Unsqueeze(1), lowest).Max(2)
			y = tenon.Where(columns, y.Unsqueeze(2), lowest).Max(3)
			return struct{}{}, tenon.Where(rows.Any(1, tenon.Keep).And(columns.Any(1)), y, y.Const(0))
		}, struct{}{}, regions, 0)
		return pooled
	}
}

// inBins reports, as {bin, element}, which elements of an axis each bin of the stretch from first to final holds.
func inBins(first, final tensor, bins int, size tenon.Size) tensor {
	width := final.Sub(first).AddScalar(1).MaximumScalar(1).Div(first.Const(float64(bins)))
	bin, at := iota64(bins).Cast(tenon.F32).Unsqueeze(1), indicesTo(size).Cast(tenon.F32).Sub(first)
	return at.GreaterEqual(bin.Mul(width).Floor()).And(at.Less(bin.AddScalar(1).Mul(width).Ceil()))
}
