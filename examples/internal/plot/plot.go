// Package plot draws the loss of a training run.
package plot

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"math"
	"os"
	"strconv"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"
)

var (
	pictureBounds = image.Rect(0, 0, 680, 420)
	plotArea      = image.Rect(60, 36, 650, 370) // the rest is for labels
	gridColor     = color.Gray{Y: 220}
	curveColor    = color.RGBA{R: 31, G: 119, B: 180, A: 255}
)

// Losses writes a PNG of the loss against the step.
func Losses(path string, losses []float32) error {
	points := smooth(losses)
	highest := 0.0
	for _, p := range points {
		highest = max(highest, p.loss)
	}
	c := chart{image.NewRGBA(pictureBounds), scaleFor(float64(len(losses))), scaleFor(highest)}
	c.fill(pictureBounds, color.White)
	c.drawAxes()
	for i, p := range points {
		c.drawLine(c.pixel(points[max(i-1, 0)]), c.pixel(p))
	}

	var file bytes.Buffer
	if err := png.Encode(&file, c.picture); err != nil {
		return err
	}
	partial := path + ".partial.png"
	if err := os.WriteFile(partial, file.Bytes(), 0o666); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

type point struct{ step, loss float64 }

// smooth returns at most 200 points, each the mean of some steps. It leaves out those that are not finite.
func smooth(losses []float32) (points []point) {
	width := len(losses)/200 + 1
	for start := 0; start < len(losses); start += width {
		end := min(start+width, len(losses))
		if loss := mean(losses[start:end]); !math.IsNaN(loss) && !math.IsInf(loss, 0) {
			points = append(points, point{float64(end), loss})
		}
	}
	return points
}

func mean(values []float32) (sum float64) {
	for _, v := range values {
		sum += float64(v)
	}
	return sum / float64(len(values))
}

// scale is an axis that runs from 0 for a whole number of intervals.
type scale struct {
	interval  float64
	intervals int
}

// scaleFor covers 0 to highest with at most ten intervals, of 1, 2 or 5 times a power of ten.
func scaleFor(highest float64) scale {
	if highest <= 0 {
		highest = 1
	}
	power := math.Pow(10, math.Floor(math.Log10(highest))-1)
	interval := 10 * power
	for _, multiple := range []float64{5, 2, 1} {
		if highest <= 10*multiple*power {
			interval = multiple * power
		}
	}
	return scale{interval, int(math.Ceil(highest / interval))}
}

func (s scale) fraction(value float64) float64 { return value / (s.interval * float64(s.intervals)) }

type chart struct {
	picture     *image.RGBA
	steps, loss scale
}

func (c chart) pixel(p point) image.Point {
	right := c.steps.fraction(p.step) * float64(plotArea.Dx())
	up := c.loss.fraction(p.loss) * float64(plotArea.Dy())
	return image.Pt(plotArea.Min.X+int(math.Round(right)), plotArea.Max.Y-int(math.Round(up)))
}

func (c chart) drawAxes() {
	left, top := plotArea.Min.X, plotArea.Min.Y
	right, bottom := plotArea.Max.X, plotArea.Max.Y
	for i := range c.steps.intervals + 1 {
		step := float64(i) * c.steps.interval
		x := c.pixel(point{step: step}).X
		c.fill(image.Rect(x, top, x+1, bottom), gridColor)
		c.drawText(strconv.FormatFloat(step, 'f', -1, 32), x, bottom+14)
	}
	for i := range c.loss.intervals + 1 {
		loss := float64(i) * c.loss.interval
		y := c.pixel(point{loss: loss}).Y
		c.fill(image.Rect(left, y, right, y+1), gridColor)
		c.drawText(strconv.FormatFloat(loss, 'g', 3, 64), left/2, y)
	}
	c.fill(image.Rect(left, top, left+1, bottom), color.Black)
	c.fill(image.Rect(left, bottom, right+1, bottom+1), color.Black)
	c.drawText("step", (left+right)/2, bottom+34)
	c.drawText("training loss", left, top/2)
}

// drawLine draws a line two pixels thick.
func (c chart) drawLine(from, to image.Point) {
	span := to.Sub(from)
	length := max(span.X, -span.X, span.Y, -span.Y, 1)
	for i := range length + 1 {
		p := from.Add(span.Mul(i).Div(length))
		c.fill(image.Rect(p.X, p.Y-1, p.X+2, p.Y+1), curveColor)
	}
}

// drawText centres text on a pixel.
func (c chart) drawText(text string, x, y int) {
	face := basicfont.Face7x13
	origin := fixed.P(x-len(text)*face.Advance/2, y+face.Ascent/2)
	pen := font.Drawer{Dst: c.picture, Src: image.Black, Face: face, Dot: origin}
	pen.DrawString(text)
}

func (c chart) fill(area image.Rectangle, shade color.Color) {
	draw.Draw(c.picture, area, image.NewUniform(shade), image.Point{}, draw.Src)
}
