package web

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/trailgate/trailgate/internal/stats"
)

var english = message.NewPrinter(language.English)

func number(n int64) string { return english.Sprint(n) }

func perSecond(n float64) string {
	if n > 0 && n < 10 {
		return strings.TrimSuffix(english.Sprintf("%.1f", n), ".0")
	}
	return english.Sprintf("%.0f", n)
}

func size(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }

func span(seconds float64) string {
	switch s := int(seconds); {
	case seconds < 10:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", seconds), ".0") + " s"
	case s < 120:
		return fmt.Sprintf("%d s", s)
	case s < 2*3600:
		return fmt.Sprintf("%d min", s/60)
	case s < 48*3600:
		return fmt.Sprintf("%d h", s/3600)
	default:
		return fmt.Sprintf("%d days", s/86400)
	}
}

// moment is in the Manager's time zone, as its reports are.
func moment(t time.Time) string {
	if t.IsZero() {
		return "–"
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}

var functions = template.FuncMap{
	"number": number, "perSecond": perSecond, "size": size, "span": span, "moment": moment,
	"flow":    func(n float64) string { return size(int64(n)) },
	"percent": func(n float64) string { return fmt.Sprintf("%.0f%%", 100*n) },
	"total":   func(t stats.Table) stats.Counts { return t.Counts[stats.Total] },
}
