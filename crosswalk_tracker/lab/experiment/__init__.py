"""The experiment of Lee, Jang and Sunwoo (2016): one detector against three, on generated drives."""
