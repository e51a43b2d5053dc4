"""Targets that the claims put into built-in rules: planted faults, and one honest edit."""

from harness.core.agents import OneStep, TwoTables


def chosen(agent: OneStep, reward: float, discount: float, next_state: int, next_action: int) -> float:
    """r + γ q(s', a'), written apart from SARSA's own target so that comparing the two means something."""
    return reward + discount * agent.q(next_state, next_action)


def drawn_from_behavior(
    agent: OneStep, reward: float, discount: float, next_state: int, next_action: int
) -> float:
    """r + γ q(s', a'), a' drawn afresh from μ"""
    return chosen(
        agent, reward, discount, next_state, agent.behavior.pick(next_state, agent.target_draws.draw())
    )


def behavior_mean(agent: OneStep, reward: float, discount: float, next_state: int, next_action: int) -> float:
    """r + γ Σ μ(a'|s') q(s', a')"""
    mean: float = agent.behavior.expectation(agent.table, next_state)
    return reward + discount * mean


def own_maximum(agent: TwoTables, reward: float, discount: float, next_state: int, next_action: int) -> float:
    """r + γ q₁(s', argmax q₁(s', ·)): the table that picks the action also values it"""
    best = agent.best_action(agent.updated, next_state)
    return reward + discount * agent.half_q(agent.updated, next_state, best)
