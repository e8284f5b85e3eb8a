//! Strongly connected components of a part of a graph, by Tarjan's algorithm.

use rustc_hash::FxHashMap;

/// The components reachable from `roots`, each before those that it leads to.
///
/// A component's first node is the one through which the search entered it. The search keeps its
/// own stack, since a kernel may have more blocks in a row than a thread has stack frames.
pub(super) fn strongly_connected<I: Iterator<Item = usize>>(
    roots: impl IntoIterator<Item = usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<Vec<usize>> {
    const FINISHED: usize = usize::MAX;
    struct Visit<I> {
        position: usize,
        lowest: usize,
        successors: I,
    }

    let mut components = Vec::new();
    // An open node's position in `open` stands in for its discovery time.
    let mut positions = FxHashMap::default();
    let mut open = Vec::new();
    let mut path: Vec<Visit<I>> = Vec::new();
    let mut roots = roots.into_iter();
    loop {
        let next = match path.last_mut() {
            Some(visit) => visit.successors.next(),
            None => roots.next(),
        };
        if let Some(node) = next {
            if let Some(&position) = positions.get(&node) {
                if let Some(visit) = path.last_mut() {
                    visit.lowest = visit.lowest.min(position);
                }
            } else {
                let position = open.len();
                positions.insert(node, position);
                open.push(node);
                path.push(Visit { position, lowest: position, successors: successors(node) });
            }
        } else if let Some(visit) = path.pop() {
            if visit.lowest == visit.position {
                let component = open.split_off(visit.position);
                positions.extend(component.iter().map(|&node| (node, FINISHED)));
                components.push(component);
            } else if let Some(parent) = path.last_mut() {
                parent.lowest = parent.lowest.min(visit.lowest);
            }
        } else {
            components.reverse();
            return components;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn components(edges: &[&[usize]]) -> Vec<Vec<usize>> {
        strongly_connected([0], |node| edges[node].iter().copied())
    }

    #[test]
    fn a_cycle_is_one_component_led_by_its_entry() {
        assert_eq!(components(&[&[2], &[2, 3], &[1], &[]]), [vec![0], vec![2, 1], vec![3]]);
    }

    #[test]
    fn a_join_follows_both_arms() {
        assert_eq!(components(&[&[1, 2], &[3], &[3], &[]]), [[0], [2], [1], [3]]);
    }

    #[test]
    fn a_long_chain_does_not_overflow_the_stack() {
        let chain =
            strongly_connected([0], |node| (node < 200_000).then_some(node + 1).into_iter());
        assert_eq!(chain.len(), 200_001);
    }
}
