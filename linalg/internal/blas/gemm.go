package blas

import (
	"github.com/tenon-ml/tenon/internal/codegen/kernel"
	"github.com/tenon-ml/tenon/internal/compile/tiling"
)

const (
	// blockDepth keeps a tile of A in the first cache. Sums are divided there, whatever the tasks are.
	blockDepth = 256
	// packedBytes keeps a block of B in the second cache.
	packedBytes = 192 << 10
	// fewestPackedRows is the height from which packing B costs less than reading it where it lies.
	fewestPackedRows = 4*kernel.TileRows + 1
	// mostDotColumns is the width up to which a tile would waste most of its lanes.
	mostDotColumns = 3
)

// Cycles estimates the time of so many multiplications and additions in a product.
func Cycles[T Float](c *Context, products int) int {
	if c.Machine == nil {
		return products
	}
	return products / (2 * Lanes[T](c))
}

// Gemm sets out to alpha a b + beta out. Any of them may be a transposed view, or a single
// row or column. If beta is 0, out is not read. It must share no element with a or b.
func Gemm[T Float](c *Context, alpha T, a, b Matrix[T], beta T, out Matrix[T]) {
	if a.Rows != out.Rows || b.Columns != out.Columns || a.Columns != b.Rows {
		panic("blas: the sizes of a product differ")
	}
	if out.Rows == 0 || out.Columns == 0 {
		return
	}
	p := product[T]{alpha, beta, a, b, out}
	if out.ColumnStride != 1 {
		p = p.transposed()
	}
	how := byTiles
	switch {
	case c.Machine == nil || a.Columns == 0:
		how = plainly
	case p.out.Columns <= mostDotColumns && p.a.ColumnStride == 1:
		how = byDots
	case p.out.Rows <= mostDotColumns && p.b.RowStride == 1:
		p, how = p.transposed(), byDots
	case p.out.Columns == 1 && p.out.RowStride == 1:
		p = p.transposed()
	}
	cycles := Cycles[T](c, max(out.Rows, kernel.TileRows)*max(out.Columns, kernel.TileRows)*a.Columns)
	if c.Shares(cycles) {
		p.share(c, how, cycles)
	} else {
		p.multiply(c, how)
	}
}

// method is chosen for a whole product, so that its parts round alike however it is divided.
type method int

const (
	plainly method = iota
	byDots
	byTiles
)

func (p *product[T]) multiply(c *Context, how method) {
	switch how {
	case plainly:
		multiplyPlainly(c, p)
	case byDots:
		multiplyByDots(c, p)
	case byTiles:
		multiplyTiles(c, p)
	}
}

type product[T Float] struct {
	alpha, beta T
	a, b, out   Matrix[T]
}

func (p product[T]) transposed() product[T] {
	return product[T]{p.alpha, p.beta, p.b.T(), p.a.T(), p.out.T()}
}

func (p product[T]) block(row, column, rows, columns int) product[T] {
	depth := p.a.Columns
	a, b := p.a.Block(row, 0, rows, depth), p.b.Block(0, column, depth, columns)
	return product[T]{p.alpha, p.beta, a, b, p.out.Block(row, column, rows, columns)}
}

// share divides the result among the threads: by columns if there are enough, since each task packs its own part of B.
func (p product[T]) share(c *Context, how method, cycles int) {
	const narrowest, lowest, longTask = 64, 48, 2_000_000
	rows, columns := p.out.Rows, p.out.Columns
	tasks := c.Threads() * min(tiling.CeilDiv(cycles, longTask), 4)
	width := columns
	if 2*columns >= rows || tasks > c.Threads() {
		width = max(tiling.RoundUp(tiling.CeilDiv(columns, tasks), narrowest/2), narrowest)
	}
	across := tiling.CeilDiv(columns, width)
	down := 1
	if across < tasks-1 || across < c.Threads() {
		down = tiling.CeilDiv(tasks, across)
	}
	height := max(tiling.RoundUp(tiling.CeilDiv(rows, down), kernel.TileRows), lowest)
	c.Parallel(across*tiling.CeilDiv(rows, height), cycles, func(c *Context, task int) {
		row, column := task/across*height, task%across*width
		part := p.block(row, column, min(height, rows-row), min(width, columns-column))
		part.multiply(c, how)
	})
}

func multiplyPlainly[T Float](c *Context, p *product[T]) {
	defer c.Release(c.Mark())
	sums, depth := Alloc[float64](c, p.out.Columns), p.a.Columns
	for i := range p.out.Rows {
		c.Poll()
		clear(sums)
		for k := range depth {
			factor, row := float64(p.a.At(i, k)), p.b.Data[k*p.b.RowStride:]
			for j := range sums {
				sums[j] += factor * float64(row[j*p.b.ColumnStride])
			}
		}
		for j, sum := range sums {
			p.put(i, j, T(sum))
		}
	}
}

func (p *product[T]) put(row, column int, sum T) {
	sum *= p.alpha
	if p.beta != 0 {
		sum += p.beta * p.out.At(row, column)
	}
	p.out.Set(row, column, sum)
}

// multiplyByDots takes few columns, and rows of A that are contiguous.
func multiplyByDots[T Float](c *Context, p *product[T]) {
	defer c.Release(c.Mark())
	columns := p.b.T()
	if columns.ColumnStride != 1 {
		columns = NewMatrix[T](c, p.b.Columns, p.b.Rows)
		copyRows(c, columns, p.b.T())
	}
	sums, s := Alloc[T](c, dotRows), SpanOf[T](c, p.a.Columns, dotUnroll)
	for row := 0; row < p.out.Rows; row += dotRows {
		rows := min(dotRows, p.out.Rows-row)
		for column := range p.out.Columns {
			Call[T](c, dotsKernel, (rows-1)*MostLanes+s.Tail, s.Turns, s.Vectors,
				Address(p.a.Row(row)), Bytes[T](p.a.RowStride), Address(columns.Row(column)), Address(sums))
			for i, sum := range sums[:rows] {
				p.put(row+i, column, sum)
			}
		}
	}
}

// multiplyTiles takes each tile of A across a block of B.
func multiplyTiles[T Float](c *Context, p *product[T]) {
	panel := kernel.PanelColumns(c.Machine, TypeOf[T]())
	if p.a.Columns <= blockDepth && p.a.Columns*p.out.Columns*sizeOf[T]() <= packedBytes {
		multiplyBlock(c, p, panel)
		return
	}
	depths := tiling.Evenly(p.a.Columns, blockDepth, 1)
	widths := tiling.Evenly(p.out.Columns, max(packedBytes/sizeOf[T]()/depths.Size, panel), panel)
	for across := range widths.Count {
		column, columns := widths.At(across)
		block := p.block(0, column, p.out.Rows, columns)
		for along := range depths.Count {
			first, depth := depths.At(along)
			part := block
			part.a, part.b = block.a.Block(0, first, block.a.Rows, depth), block.b.Block(first, 0, depth, columns)
			if first > 0 {
				part.beta = 1
			}
			c.Poll()
			multiplyBlock(c, &part, panel)
		}
	}
}

func multiplyBlock[T Float](c *Context, p *product[T], panel int) {
	defer c.Release(c.Mark())
	rows, columns, depth := p.out.Rows, p.out.Columns, p.a.Columns
	b, stripStride := p.b, panel
	if b.ColumnStride != 1 || rows >= fewestPackedRows && b.RowStride > panel {
		b, stripStride = pack(c, p.b, panel), depth*panel
	}
	args := [tileArguments]uint64{
		tileAStride: Bytes[T](max(p.a.RowStride, p.a.ColumnStride)),
		tileBStride: Bytes[T](b.RowStride), tileStripStride: Bytes[T](stripStride),
		tileOutStride: Bytes[T](p.out.RowStride),
		tileTurns:     uint64(depth / kernel.GEMMUnroll), tileRest: uint64(depth % kernel.GEMMUnroll),
		tileAlpha: Bits(p.alpha), tileBeta: Bits(p.beta),
	}
	if p.beta != 0 {
		args[tileReads] = 1
	}
	var tile []T
	if p.a.ColumnStride != 1 && columns > 2*panel {
		tile, args[tileAStride] = Alloc[T](c, depth*packedTileRows), Bytes[T](packedTileRows)
	}
	whole, rest := columns/panel, columns%panel
	inA, inB, inOut := Address(p.a.Data), Address(b.Data), Address(p.out.Data)
	for row := 0; row < rows; {
		height := min(kernel.TileRows, rows-row)
		if left := rows - row; left > height && left < 2*height {
			height = (left + 1) / 2 // a very low tile is slow
		}
		args[tileA] = inA + Bytes[T](row*p.a.RowStride)
		if tile != nil {
			packRows(c, tile, packedTileRows, p.a.Block(row, 0, height, depth).T())
			args[tileA] = Address(tile)
		}
		args[tileB], args[tileOut], args[tileStrips] = inB, inOut+Bytes[T](row*p.out.RowStride), uint64(whole)
		if whole > 0 {
			Call[T](c, tileKernel, tileVariant(height, panel, p.a.ColumnStride == 1), args[:]...)
		}
		if rest > 0 {
			args[tileB] += Bytes[T](whole * stripStride)
			args[tileOut] += Bytes[T](whole * panel)
			args[tileStrips] = 1
			Call[T](c, tileKernel, tileVariant(height, rest, p.a.ColumnStride == 1), args[:]...)
		}
		row += height
	}
}

// pack copies b as strips of a panel's width, and returns the first.
func pack[T Float](c *Context, b Matrix[T], panel int) Matrix[T] {
	packed := Alloc[T](c, b.Rows*tiling.RoundUp(b.Columns, panel))
	for column := 0; column < b.Columns; column += panel {
		strip := b.Block(0, column, b.Rows, min(panel, b.Columns-column))
		if to := packed[column*b.Rows:]; b.ColumnStride == 1 {
			packRows(c, to, panel, strip)
		} else {
			copyRows(c, Matrix[T]{to, strip.Rows, strip.Columns, panel, 1}, strip)
		}
	}
	return Matrix[T]{packed, b.Rows, panel, panel, 1}
}

func packRows[T Float](c *Context, to []T, stride int, from Matrix[T]) {
	Call[T](c, packKernel, from.Columns-1,
		uint64(from.Rows), Address(from.Data), Address(to), Bytes[T](from.RowStride), Bytes[T](stride))
}
