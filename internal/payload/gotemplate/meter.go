package gotemplate

import (
	"slices"
	"text/template"
	"text/template/parse"
)

// step prints nothing, but is a write, and meteredWriter counts writes.
var step = &parse.TextNode{NodeType: parse.NodeText}

// meter instruments each list of a template to consume one step for each of its operands whenever it
// is entered. It also bounds nesting, including through template calls, because text/template takes
// minutes to unwind a deep stack of ranges on an error.
type meter struct {
	templates *template.Template
	// heights holds the nesting depth of each template that is already instrumented.
	heights map[string]int
	err     error
}

// instrumentTemplate instruments a template that is entered at depth, and returns its height.
func (m *meter) instrumentTemplate(name string, depth int) int {
	height, done := m.heights[name]
	if defined := m.templates.Lookup(name); !done && defined != nil && defined.Tree != nil {
		height = m.instrumentList(defined.Root, depth)
		m.heights[name] = height
	}
	if depth+height > MaxDepth {
		m.err = errDepth
	}
	return height
}

func (m *meter) instrumentList(list *parse.ListNode, depth int) (height int) {
	if depth > MaxDepth {
		m.err = errDepth
	}
	if list == nil || m.err != nil {
		return 0
	}
	cost := 1
	for _, node := range list.Nodes {
		if call, isCall := node.(*parse.TemplateNode); isCall {
			height = max(height, 1+m.instrumentTemplate(call.Name, depth+1))
		} else if branch := getBranch(node); branch != nil {
			height = max(height, m.instrumentBranch(branch, depth))
			node = branch.Pipe
		}
		cost += m.computeCost(node)
	}
	list.Nodes = append(slices.Repeat([]parse.Node{step}, min(cost, MaxSteps+1)), list.Nodes...)
	return height
}

// instrumentBranch does not count a chain of `else if` as nesting.
func (m *meter) instrumentBranch(branch *parse.BranchNode, depth int) (height int) {
	height = 1 + m.instrumentList(branch.List, depth+1)
	if branch.NodeType == parse.NodeRange {
		return max(height, 1+m.instrumentList(branch.ElseList, depth+1))
	}
	return max(height, m.instrumentList(branch.ElseList, depth))
}

func getBranch(node parse.Node) *parse.BranchNode {
	switch node := node.(type) {
	case *parse.IfNode:
		return &node.BranchNode
	case *parse.WithNode:
		return &node.BranchNode
	case *parse.RangeNode:
		return &node.BranchNode
	}
	return nil
}

func (m *meter) computeCost(node parse.Node) int {
	cost := 1
	switch node := node.(type) {
	case *parse.StringNode:
		if len(node.Text) > MaxValue {
			m.err = errValue
		}
	case *parse.ActionNode:
		cost += m.computeCost(node.Pipe)
	case *parse.ChainNode:
		cost += m.computeCost(node.Node)
	case *parse.TemplateNode:
		if node.Pipe != nil {
			cost += m.computeCost(node.Pipe)
		}
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			for _, argument := range command.Args {
				cost += m.computeCost(argument)
			}
		}
	}
	return cost
}
