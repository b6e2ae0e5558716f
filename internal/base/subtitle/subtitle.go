// Package subtitle writes the cues of SRT and WebVTT, such that their text stays text.
package subtitle

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// VTTHeader comes before the first cue.
const VTTHeader = "WEBVTT\n\n"

// OneLine keeps a model's text from ending a line or a cue, or commanding a terminal.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r) && !unicode.Is(unicode.Zs, r):
			return ' '
		case unicode.IsControl(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// SRT has no escapes, so a word joiner, which is invisible, breaks up what a player would take for markup or times.
var (
	srtEscapes = strings.NewReplacer("<", "<\u2060", "{", "{\u2060", `\`, "\\\u2060", "-->", "--\u2060>")
	vttEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
)

// SRT returns a cue. They are numbered from 1.
func SRT(number int, start, end time.Duration, text string) string {
	return fmt.Sprintln(number) + cue(start, end, text, ',', srtEscapes)
}

// VTT returns a cue.
func VTT(start, end time.Duration, text string) string { return cue(start, end, text, '.', vttEscapes) }

func cue(start, end time.Duration, text string, point rune, escapes *strings.Replacer) string {
	clock := func(d time.Duration) string {
		return fmt.Sprintf("%02d:%02d:%02d%c%03d",
			int(d.Hours()), int(d.Minutes())%60, int(d.Seconds())%60, point, d.Milliseconds()%1000)
	}
	return fmt.Sprintf("%s --> %s\n%s\n\n", clock(start), clock(end), escapes.Replace(strings.TrimSpace(OneLine(text))))
}
