package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
)

// The graph runs down the table of kernels. Each result keeps to a lane until its last reader.

// mostLanes keeps the graph narrow. The results past it have a dot in the last lane, and no lines.
const mostLanes = 16

// graphRow is one kernel's part of the graph.
type graphRow struct {
	Lane int
	Path string // for SVG, where a lane is 2 wide and the row is 4 high
}

func layOutGraph(kernels []tenon.Kernel) (rows []graphRow, lanes int) {
	const free = -1
	lastReader := make([]int, len(kernels))
	for i, k := range kernels {
		for _, read := range k.Reads {
			lastReader[read] = i
		}
	}
	holders := slices.Repeat([]int{free}, mostLanes-1)
	for i, k := range kernels {
		above := slices.Clone(holders)
		for lane, holder := range holders {
			if holder != free && lastReader[holder] == i {
				holders[lane] = free
			}
		}
		own := slices.Index(holders, free)
		var path strings.Builder
		if own < 0 {
			own = len(holders)
		} else if lastReader[i] > i {
			holders[own] = i
			fmt.Fprintf(&path, "M%d 2V4", 2*own+1)
		}
		for lane, holder := range above {
			if holder != free && holders[lane] == holder {
				fmt.Fprintf(&path, "M%d 0V4", 2*lane+1)
			}
			if slices.Contains(k.Reads, holder) {
				fmt.Fprintf(&path, "M%d 0Q%[1]d 2 %d 2", 2*lane+1, 2*own+1)
			}
		}
		rows, lanes = append(rows, graphRow{own, path.String()}), max(lanes, own+1)
	}
	return rows, lanes
}
