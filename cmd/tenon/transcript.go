package main

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
	"unicode"

	"github.com/tenon-ml/tenon/models/whisper"
)

// A transcriptFormat lays out the segments of one file, which are numbered from 1.
type transcriptFormat struct {
	header, footer string
	single         bool // it has no way to hold a second file
	segment        func(file string, number int, s whisper.Segment) string
}

var transcriptFormats = map[string]transcriptFormat{
	"text": {footer: "\n", segment: plainSegment},
	"json": {segment: jsonSegment},
	"srt":  {single: true, segment: srtCue},
	"vtt":  {single: true, header: "WEBVTT\n\n", segment: vttCue},
}

func (f transcriptFormat) write(w io.Writer, file string, segments iter.Seq2[whisper.Segment, error]) error {
	header, count := f.header, 0
	for s, err := range segments {
		if err != nil {
			if count > 0 {
				fmt.Fprint(w, f.footer)
			}
			return err
		}
		count++
		if _, err := io.WriteString(w, header+f.segment(file, count, s)); err != nil {
			return err
		}
		header = ""
	}
	_, err := io.WriteString(w, header+f.footer)
	return err
}

// oneLine keeps a model's text from ending a line or a cue, or commanding a terminal.
func oneLine(text string) string {
	return withoutControls(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) && !unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}, text))
}

func plainSegment(_ string, number int, s whisper.Segment) string {
	if number == 1 {
		return strings.TrimLeft(oneLine(s.Text), " ")
	}
	return oneLine(s.Text)
}

func jsonSegment(file string, _ int, s whisper.Segment) string {
	seconds := func(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
	line, _ := json.Marshal(struct { // strings and finite numbers cannot fail
		File     string  `json:"file"`
		Start    float64 `json:"start"`
		End      float64 `json:"end"`
		Language string  `json:"language"`
		Text     string  `json:"text"`
	}{file, seconds(s.Start), seconds(s.End), s.Language, strings.TrimSpace(s.Text)})
	return string(line) + "\n"
}

// SRT has no escapes, so a word joiner, which is invisible, breaks up what a player would take for markup or times.
var (
	srtEscapes = strings.NewReplacer("<", "<\u2060", "{", "{\u2060", `\`, "\\\u2060", "-->", "--\u2060>")
	vttEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
)

func srtCue(_ string, number int, s whisper.Segment) string {
	return fmt.Sprintln(number) + cue(s, ',', srtEscapes)
}

func vttCue(_ string, _ int, s whisper.Segment) string { return cue(s, '.', vttEscapes) }

func cue(s whisper.Segment, point rune, escapes *strings.Replacer) string {
	clock := func(d time.Duration) string {
		return fmt.Sprintf("%02d:%02d:%02d%c%03d",
			int(d.Hours()), int(d.Minutes())%60, int(d.Seconds())%60, point, d.Milliseconds()%1000)
	}
	text := escapes.Replace(strings.TrimSpace(oneLine(s.Text)))
	return fmt.Sprintf("%s --> %s\n%s\n\n", clock(s.Start), clock(s.End), text)
}
