package factor

import (
	"github.com/tenon-ml/tenon/internal/compile/tiling"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// pipeline factors each panel of a matrix, and updates all later columns by it.
// One thread looks ahead: it updates the next panel and factors that, while the others update the rest.
func pipeline[T blas.Float](
	c *blas.Context, panels tiling.Axis, rows, columns int,
	factor func(c *blas.Context, panel int), update func(c *blas.Context, panel, column, columns int),
) {
	_, perTask := blocking(panels.Total)
	factor(c, 0)
	for panel := range panels.Count {
		first, width := panels.At(panel)
		next, ahead := first+width, 0
		if panel+1 < panels.Count {
			_, ahead = panels.At(panel + 1)
		}
		rest := tiling.BySize(columns-next-ahead, perTask)
		c.Parallel(1+rest.Count, blas.Cycles[T](c, (rows-first)*width*(columns-first)), func(c *blas.Context, task int) {
			if task > 0 {
				column, count := rest.At(task - 1)
				update(c, panel, next+ahead+column, count)
			} else if ahead > 0 {
				update(c, panel, next, ahead)
				factor(c, panel+1)
			}
		})
	}
}
