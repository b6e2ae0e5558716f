package grammar

import (
	"fmt"
	"strings"
)

// A format is the usual spellings of a kind of string: fewer than its standard allows, so that all validators agree.
type format struct {
	pattern   string
	maxLength int32
}

const (
	leapYear    = `([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)`
	monthAndDay = `((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`
	fullDate    = `([1-9]\d{3}-` + monthAndDay + `|` + leapYear + `-02-29)`
	hourMinute  = `([01]\d|2[0-3]):[0-5]\d`
	fullTime    = hourMinute + `:[0-5]\d(\.\d{1,9})?(Z|[+-]` + hourMinute + `)`

	amount       = `\d{1,6}`
	minutes      = amount + `M(` + amount + `S)?`
	months       = amount + `M(` + amount + `D)?`
	durationTime = `T(` + amount + `H(` + minutes + `)?|` + minutes + `|` + amount + `S)`
	durationDate = `(` + amount + `Y(` + months + `)?|` + months + `|` + amount + `D)`

	hex     = `[0-9a-fA-F]`
	octet   = `(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	ipv4    = octet + `(\.` + octet + `){3}`
	label   = `[a-zA-Z0-9]+(-[a-zA-Z0-9]+)*`
	domain  = `(` + label + `\.)+[a-zA-Z]{2,}`
	host    = `(` + label + `\.)*[a-zA-Z][a-zA-Z0-9]*(-[a-zA-Z0-9]+)*`
	urlChar = `([\w.~!$&'()*+,;=:@/-]|%` + hex + hex + `)`
	urlTail = `(\?(` + urlChar + `|\?)*)?(#(` + urlChar + `|\?)*)?`
	port    = `([1-9]\d{0,3}|[1-5]\d{4})`
	url     = `[a-z][a-z0-9]{0,15}://(` + host + `|` + ipv4 + `)(:` + port + `)?(/` + urlChar + `*)?` + urlTail
	uri     = url + `|(urn|mailto|tel):\w` + urlChar + `*`

	// One label of a host name, and the local part of an address, cannot be too long if the whole is not.
	maxLabel, maxLocalPart = 63, 64
)

var formats = map[string]format{
	"date":          {fullDate, unbounded},
	"time":          {fullTime, unbounded},
	"date-time":     {fullDate + `T` + fullTime, unbounded},
	"duration":      {`P(` + durationDate + `(` + durationTime + `)?|` + durationTime + `|` + amount + `W)`, unbounded},
	"email":         {`[\w+-]+(\.[\w+-]+)*@` + domain, maxLocalPart},
	"hostname":      {host, maxLabel},
	"ipv4":          {ipv4, unbounded},
	"ipv6":          {ipv6(), unbounded},
	"uri":           {uri, unbounded},
	"uri-reference": {uri + `|/?([\w.~-]+/?)*` + urlTail, unbounded},
	"uuid":          {uuid(hex, hex), unbounded},
	"uuid1":         {uuid("1", "[89abAB]"), unbounded},
	"uuid3":         {uuid("3", "[89abAB]"), unbounded},
	"uuid4":         {uuid("4", "[89abAB]"), unbounded},
	"uuid5":         {uuid("5", "[89abAB]"), unbounded},
}

// freeFormats, of Pydantic and OpenAPI, say what a value is for and allow any string.
var freeFormats = strings.Fields("binary password path file-path directory-path int32 int64 float double")

func uuid(version, variant string) string {
	return fmt.Sprintf("%[1]s{8}-%[1]s{4}-%[2]s%[1]s{3}-%[3]s%[1]s{3}-%[1]s{12}", hex, version, variant)
}

func ipv6() string {
	const group = hex + `{1,4}`
	upTo := func(n int) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf("(%s(:%[1]s){0,%d})?", group, n-1)
	}
	forms := []string{group + `(:` + group + `){7}`}
	for before := range 8 {
		forms = append(forms, upTo(before)+"::"+upTo(7-before))
	}
	return strings.Join(forms, "|")
}
