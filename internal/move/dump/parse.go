package dump

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// pg_restore --verbose heads each entry's SQL with such lines:
//
//	-- TOC entry 215 (class 1259 OID 16385)
//	-- Dependencies: 5 6
//	-- Name: orders; Type: TABLE; Schema: public; Owner: app
//
// A function's body or a comment's text may hold the same, and whoever wrote those must not get to choose what
// runs on the target. So a line counts only if it begins outside all quotes.
var (
	entryLine = regexp.MustCompile(`^-- TOC entry (\d+) \(class (\d+) OID (\d+)\)$`)
	nameLine  = regexp.MustCompile(`^-- Name: (.*); Type: ([A-Z ]+); Schema: (.*); Owner: `)
	// opening finds a quote, or the end of the line. pg_dump writes a quote inside quotes by doubling it.
	opening = regexp.MustCompile(`['"\n]|\$(?:[A-Za-z_]\w*)?\$`)
)

var errFormat = errors.New("pg_restore's script is not in the form that is known: use the programs of PostgreSQL 13 to 18")

// cutLine returns the script's first line, which goes on through whatever is quoted.
func cutLine(script string) (line, rest string, err error) {
	if strings.HasPrefix(script, "--") {
		line, rest, _ = strings.Cut(script, "\n")
		return line, rest, nil
	}
	for end := 0; ; {
		at := opening.FindStringIndex(script[end:])
		if at == nil {
			return script, "", nil
		}
		quote := script[end+at[0] : end+at[1]]
		if end += at[1]; quote == "\n" {
			return script[:end-1], script[end:], nil
		}
		length := strings.Index(script[end:], quote)
		if length < 0 {
			return "", "", errFormat
		}
		end += length + len(quote)
	}
}

// section is an entry as the script has it.
type section struct {
	*Entry
	id    string
	needs []string
	// open is the start of a statement that has not ended yet.
	open string
}

func (s *section) add(line string) {
	switch s.open += line; {
	case !strings.HasSuffix(line, ";"):
		s.open += "\n"
		return
	case s.Kind == Table && strings.HasSuffix(line, " REPLICA IDENTITY FULL;"):
		s.FullIdentity = s.open
	default:
		s.Statements = append(s.Statements, s.open)
	}
	s.open = ""
}

type parser struct {
	// sections begin with the preamble.
	sections []*section
	// method is the statement in force that chooses how tables are stored.
	method string
}

func parse(script string) (*Schema, error) {
	p := parser{sections: []*section{{Entry: &Entry{}}}}
	for script != "" {
		line, rest, err := cutLine(script)
		if err != nil {
			return nil, err
		}
		p.read(line)
		script = rest
	}
	return p.schema()
}

func (p *parser) read(line string) {
	s := p.sections[len(p.sections)-1]
	if m := entryLine.FindStringSubmatch(line); m != nil {
		class, _ := strconv.ParseUint(m[2], 10, 32) // they are digits
		oid, _ := strconv.ParseUint(m[3], 10, 32)
		p.sections = append(p.sections, &section{Entry: &Entry{Class: uint32(class), OID: uint32(oid)}, id: m[1]})
	} else if m := nameLine.FindStringSubmatch(line); m != nil {
		if s.Name, s.Kind, s.Schema = m[1], Kind(m[2]), m[3]; s.Is(Table, MaterializedView) {
			s.storage = p.method
		}
	} else if ids, found := strings.CutPrefix(line, "-- Dependencies:"); found {
		s.needs = strings.Fields(ids)
	} else if strings.HasPrefix(line, "SET default_table_access_method = ") {
		p.method = line + "\n"
	} else if line != "" && !strings.HasPrefix(line, "--") && !strings.HasPrefix(line, `\`) { // the latter are for psql
		s.add(line)
	}
}

func (p *parser) schema() (*Schema, error) {
	// The rest of the preamble repeats what every session has, or names settings that an older server lacks.
	schema := &Schema{Settings: "SET check_function_bodies = off; RESET lc_monetary; "}
	for _, line := range p.sections[0].Statements {
		if strings.HasPrefix(line, "SET standard_conforming_strings = ") {
			schema.Settings += line
		}
	}
	byID, namesakes := map[string]*Entry{}, map[string]int{}
	for _, s := range p.sections[1:] {
		if s.Kind == "" || s.open != "" {
			return nil, errFormat
		}
		if s.isOwn() || len(s.Statements) == 0 {
			continue
		}
		s.Key = KeyOf(s.Kind, s.Schema, s.Name)
		if namesakes[s.Key]++; namesakes[s.Key] > 1 { // an operator's name lacks its arguments
			s.Key += fmt.Sprint(" ", namesakes[s.Key])
		}
		byID[s.id], schema.Entries = s.Entry, append(schema.Entries, s.Entry)
	}
	for _, s := range p.sections {
		for _, id := range s.needs {
			if needed := byID[id]; needed != nil {
				s.Needs = append(s.Needs, needed)
			}
		}
	}
	return schema, nil
}
