package live

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/paramfile"
)

// ownMemoryLimit is the one from GOMEMLIMIT, or none.
var ownMemoryLimit = debug.SetMemoryLimit(-1)

// adopt puts a file's live settings in force. Those that it leaves are read where they are used.
func (p *Process) adopt(params *paramfile.File) {
	before := p.params.Swap(params)
	running := params.Running
	p.Log.Set(running.Log)
	if running.MaxMegabytes > 0 {
		debug.SetMemoryLimit(int64(running.MaxMegabytes) << 20)
	} else if before.Running.MaxMegabytes > 0 {
		debug.SetMemoryLimit(ownMemoryLimit)
	}
	p.pace.Store(newPace(&running))
}

// Vet has each SET checked for what the file alone cannot tell.
func (p *Process) Vet(check func(*paramfile.File) error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	p.vet = check
}

func (p *Process) setLive(name, value string) (string, error) {
	changed, err := p.Params().With(name, value)
	if err == nil && p.vet != nil {
		err = p.vet(changed)
	}
	if err != nil {
		return "", err
	}
	name = strings.ToUpper(name)
	p.set[name] = value
	p.adopt(changed)
	return fmt.Sprintf("%s is now %s, until the process ends.", name, p.valueOf(name)), nil
}

// resetLive goes back to the file as it was at the start. An empty name stands for all.
func (p *Process) resetLive(name string) (string, error) {
	name = strings.ToUpper(name)
	if _, isSet := p.set[name]; name != "" && !isSet {
		if p.valueOf(name) == "" {
			return "", fmt.Errorf("%s is none of this process's live settings, which PARAMS lists", name)
		}
		return fmt.Sprintf("%s was not SET, and stays %s.", name, p.valueOf(name)), nil
	}
	maps.DeleteFunc(p.set, func(other, _ string) bool { return name == "" || other == name })
	params := p.file
	// In this order GROUPTRANSOPS precedes BATCHTRANSOPS, which would make it moot.
	for _, other := range slices.Backward(slices.Sorted(maps.Keys(p.set))) {
		if changed, err := params.With(other, p.set[other]); err == nil {
			params = changed
		}
	}
	if p.adopt(params); name == "" {
		return "All settings are as they were at the start.", nil
	}
	return fmt.Sprintf("%s is %s again.", name, p.valueOf(name)), nil
}

func (p *Process) valueOf(name string) string {
	settings := p.Params().Settings()
	if i := slices.IndexFunc(settings, func(s rule.Setting) bool { return s.Name == name }); i >= 0 {
		return settings[i].Value
	}
	return ""
}

// describe returns the settings in force.
func (p *Process) describe() []string {
	params := p.Params()
	if params.Process == "" {
		return []string{"-- The parameter file cannot be used."}
	}
	lines := append([]string{"-- " + params.Name + ", with GLOBALS and what it includes, at the start"}, params.Running.Statements...)
	lines = append(lines, "-- Live settings")
	original := p.file.Settings()
	for _, s := range params.Settings() {
		origin := "SET"
		switch {
		case s.Default:
			origin = "default"
		case slices.Contains(original, s):
			origin = "file"
		}
		lines = append(lines, fmt.Sprintf("%-32s -- %s", s.Name+" "+s.Value, origin))
	}
	return append(lines, p.Orders().describe()...)
}
