package plan

import (
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

// Kernel says which kernel a product, a convolution or attention got, and the choices that matter most.
// It is empty for any other step, and for one that runs on portable.
func (s *Step) Kernel() string {
	if s.Algorithm == nil {
		return ""
	}
	kernel, _ := s.Algorithm.describe()
	return kernel
}

func (Generated) describe() (kernel, division string) { return "", "" }

func (g *GEMM) describe() (kernel, division string) {
	arithmetic := g.DType.String()
	if word := g.B.Packing.Word; word != 0 {
		arithmetic = fmt.Sprintf("%v by %v", g.A.Packing.Word, word)
	}
	ofB := g.B.Packing.When.String()
	if g.B.Blocks != 0 {
		ofB += fmt.Sprintf(" as %v and expanded per task", g.B.Blocks.Layout().Name)
	}
	if g.B.RowLength != 0 {
		ofB += ", transposed per task"
	}
	rows := min(g.TileRows, g.Rows.Total)
	kernel = fmt.Sprintf("gemm %dx%d %s, B %s, A %v", rows, g.Strip, strings.ToLower(arithmetic), ofB, g.A.Packing.When)
	kernel = g.grouping() + kernel
	if g.Across {
		kernel += ", tiles across"
	}
	return kernel, g.division() + ", depth " + ranges(g.Depths)
}

func (g *ImplicitGEMM) describe() (kernel, division string) {
	kernel, division = g.GEMM.describe()
	return "implicit " + kernel, division
}

func (g *QuantizedGEMM) describe() (kernel, division string) {
	return g.grouping() + fmt.Sprintf("quantised gemm %dx%d %s, B %v, A rounded to i8",
		min(g.TileRows, g.Rows.Total), g.B.Packing.Panel, g.B.Blocks.Layout().Name, g.B.Packing.When), g.division()
}

func (g *ByteGEMM) describe() (kernel, division string) {
	return fmt.Sprintf("byte gemm %dx%d u8 by i8, or i16 if the weights are large, B %v",
		min(g.TileRows, g.Rows.Total), g.B.Packing.Panel, g.B.Packing.When), g.division()
}

func (t *MatmulTasks) grouping() string {
	if t.Grouped() {
		return "grouped "
	}
	return ""
}

func (t *MatmulTasks) division() string {
	return "rows " + ranges(t.Rows) + ", columns " + ranges(t.Columns)
}

func (c *DirectConv) describe() (kernel, division string) {
	channels := c.Channels[0].Groups * c.Channels[0].Outs
	kernel = fmt.Sprintf("direct conv %dx%d %s", c.Tiles.Size, channels, typeName(c.DType))
	return kernel, "pixels " + ranges(c.Tasks)
}

func (w *Winograd) describe() (kernel, division string) {
	kernel = fmt.Sprintf("winograd F(%dx%d, %dx%d) %s, B %v",
		w.Down.Tile, w.Along.Tile, w.Down.Taps, w.Along.Taps, typeName(w.PointType()), w.B.Packing.When)
	return kernel, "tiles " + ranges(w.Batches) + ", channels " + ranges(w.Panels)
}

func (a *TiledAttention) describe() (kernel, division string) {
	kernel = fmt.Sprintf("tiled attention, %d queries a panel", a.Panel)
	if a.Lone != nil {
		kernel += ", lone queries apart"
	}
	return kernel, "queries " + ranges(a.Tasks)
}

func (a *SingleQueryAttention) describe() (kernel, division string) {
	kernel = "single-query attention"
	if a.Heads > 1 {
		kernel += fmt.Sprintf(", %d heads share their keys", a.Heads)
	}
	return kernel, ""
}

func (a *AttentionGradient) describe() (kernel, division string) {
	return fmt.Sprintf("attention gradient, %d queries a panel", a.Panel), ""
}

func ranges(a tiling.Axis) string {
	if a.Count == 1 {
		return fmt.Sprint(a.Total)
	}
	return fmt.Sprintf("%d by %d", a.Total, a.Size)
}

func typeName(t dtype.DType) string { return strings.ToLower(t.String()) }
