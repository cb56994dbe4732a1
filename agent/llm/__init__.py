from agent.llm.endpoints import active_model, check_model, judge_model

__all__ = ["active_model", "check_model", "judge_model"]
