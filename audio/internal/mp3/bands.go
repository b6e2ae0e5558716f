package mp3

// The kinds of a granule: one long transform, three short ones, or long for the lowest lines only.
const (
	long = iota
	short
	mixed
)

const noWindow = 3 // for a long band

// A band is lines that share a scale factor. The three windows of a short band follow each other.
type band struct{ start, end, window int }

var (
	longWidths16k  = []int{6, 6, 6, 6, 6, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 38, 46, 52, 60, 68, 58, 54}
	shortWidths16k = []int{4, 4, 4, 6, 8, 10, 12, 14, 18, 24, 30, 40, 18}
)

// bandsAt holds the bands of each kind, by sample rate.
var bandsAt = map[int][3][]band{
	48000: newBands(
		[]int{4, 4, 4, 4, 4, 4, 6, 6, 6, 8, 10, 12, 16, 18, 22, 28, 34, 40, 46, 54, 54, 192},
		[]int{4, 4, 4, 4, 6, 6, 10, 12, 14, 16, 20, 26, 66}),
	44100: newBands(
		[]int{4, 4, 4, 4, 4, 4, 6, 6, 8, 8, 10, 12, 16, 20, 24, 28, 34, 42, 50, 54, 76, 158},
		[]int{4, 4, 4, 4, 6, 8, 10, 12, 14, 18, 22, 30, 56}),
	32000: newBands(
		[]int{4, 4, 4, 4, 4, 4, 6, 6, 8, 10, 12, 16, 20, 24, 30, 38, 46, 56, 68, 84, 102, 26},
		[]int{4, 4, 4, 4, 6, 8, 12, 16, 20, 26, 34, 42, 12}),
	24000: newBands(
		[]int{6, 6, 6, 6, 6, 6, 8, 10, 12, 14, 16, 18, 22, 26, 32, 38, 46, 54, 62, 70, 76, 36},
		[]int{4, 4, 4, 6, 8, 10, 12, 14, 18, 24, 32, 44, 12}),
	22050: newBands(longWidths16k, []int{4, 4, 4, 6, 6, 8, 10, 14, 18, 26, 32, 42, 18}),
	16000: newBands(longWidths16k, shortWidths16k),
	12000: newBands(longWidths16k, shortWidths16k),
	11025: newBands(longWidths16k, shortWidths16k),
	8000: newBands(
		[]int{12, 12, 12, 12, 12, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 76, 90, 2, 2, 2, 2, 2},
		[]int{8, 8, 8, 12, 16, 20, 24, 28, 36, 2, 2, 2, 26}),
}

// lowShortBands are those that a mixed granule has long ones for: three in each window.
const lowShortBands = 9

func newBands(longWidths, shortWidths []int) (bands [3][]band) {
	start := 0
	for _, width := range shortWidths {
		for window := range 3 {
			bands[short] = append(bands[short], band{start, start + width, window})
			start += width
		}
	}
	start = 0
	for _, width := range longWidths {
		b := band{start, start + width, noWindow}
		bands[long] = append(bands[long], b)
		if start < bands[short][lowShortBands].start {
			bands[mixed] = append(bands[mixed], b)
		}
		start += width
	}
	bands[mixed] = append(bands[mixed], bands[short][lowShortBands:]...)
	return bands
}
