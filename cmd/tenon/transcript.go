package main

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/tenon-ml/tenon/internal/base/subtitle"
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
	"vtt":  {single: true, header: subtitle.VTTHeader, segment: vttCue},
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

func plainSegment(_ string, number int, s whisper.Segment) string {
	if number == 1 {
		return strings.TrimLeft(subtitle.OneLine(s.Text), " ")
	}
	return subtitle.OneLine(s.Text)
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

func srtCue(_ string, number int, s whisper.Segment) string {
	return subtitle.SRT(number, s.Start, s.End, s.Text)
}

func vttCue(_ string, _ int, s whisper.Segment) string { return subtitle.VTT(s.Start, s.End, s.Text) }
