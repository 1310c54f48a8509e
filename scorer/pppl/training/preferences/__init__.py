"""InstructGPT's three steps (Ouyang et al. 2022): fine-tuning, a reward model, and PPO."""
